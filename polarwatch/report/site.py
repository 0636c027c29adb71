"""What all views share: the study and its subjects, who is reading, and the views' addresses.

An address is only a query, so it is the same on the live page, behind a proxy and in a saved file.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from polarwatch.periods import Grain
from polarwatch.records import InputError
from polarwatch.report.alerts import Status, read_status
from polarwatch.report.backlog import Backlog
from polarwatch.report.history import is_of_an_earlier_model
from polarwatch.report.ranking import RankedSubject, read_ranking
from polarwatch.storage.database import Connection
from polarwatch.storage.page import known_media, scored_ranges
from polarwatch.storage.regard_upgrade import UPGRADE
from polarwatch.storage.settings import REGARD_MODEL, setting
from polarwatch.storage.stale import being_filled
from polarwatch.storage.studies import stored_study
from polarwatch.study import Study, load_study
from polarwatch.subjects import Subject, subjects_of

# The longest history that opens by each grain. A longer one opens by month.
_OPENS_BY = {Grain.DAY: timedelta(60), Grain.WEEK: timedelta(200)}


class NotFound(InputError):
    """The address names something that the monitor does not have."""


@dataclass(frozen=True)
class Site:
    db: Connection  # in a snapshot
    backlog: Backlog
    live: bool  # or else it is a saved file
    quotes: bool = True
    form_token: str | None = None  # only a reader who may change the study has one

    @cached_property
    def study(self) -> Study:
        return stored_study(self.db) or load_study()

    @cached_property
    def ranking(self) -> list[RankedSubject]:
        return read_ranking(self.db, self.study)

    @cached_property
    def subjects(self) -> list[Subject]:
        """Those that have scores."""
        return sorted(entry.subject for entry in self.ranking)

    @cached_property
    def media(self) -> list[str]:
        return [medium for medium in known_media(self.db) if self.study.sides_in(medium)]

    @cached_property
    def status(self) -> Status:
        return read_status(self.db)

    @cached_property
    def filling(self) -> list[Any]:
        return being_filled(self.db)

    @cached_property
    def next_regard_model(self) -> str | None:
        return setting(self.db, UPGRADE)

    @cached_property
    def regard_model(self) -> str | None:
        return setting(self.db, REGARD_MODEL)

    def is_of_an_earlier_model(self, alert: Any) -> bool:
        return is_of_an_earlier_model(self.db, alert)

    def subject(self, name: str) -> Subject:
        """The one of this name, whose word need not be watched. Raises NotFound."""
        for medium in self.media:
            for pair in subjects_of(self.study, "", medium):
                if name.endswith(str(pair)):
                    return Subject(name.removesuffix(str(pair)), medium, *pair.sides)
        raise NotFound(f"The monitor has nothing on “{name:.200}”.")

    def watched_subject(self, name: str) -> Subject:
        if (subject := self.subject(name)).keyword not in self.study.watched:
            raise NotFound(f"The monitor does not watch “{subject.keyword:.200}”.")
        return subject

    def default_grain(self, medium: str) -> Grain:
        ranges = [row for row in scored_ranges(self.db, Grain.DAY) if row.medium == medium]
        length = max((row.last_day - row.first_day for row in ranges), default=timedelta.max)
        return next((grain for grain, most in _OPENS_BY.items() if length <= most), Grain.MONTH)

    def link(self, /, **choice: object) -> str:
        return self.address("./" if self.live else "", **choice)

    def address(self, path: str, /, **choice: object) -> str:
        return f"{path}?{urlencode({name: str(value) for name, value in choice.items() if value})}"

    def passages(self, subject: Subject, **which: object) -> str | None:
        """Their address. A file holds only the latest of a keyword, and of each of its frames."""
        is_saved = self.quotes and which.keys() <= {"frame"}
        return (
            self.link(view="passages", subject=subject, **which) if self.live or is_saved else None
        )
