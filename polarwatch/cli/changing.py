"""Changing the stored study from the command line: say what changes, and ask if it hides data."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.ingest.tally import say
from polarwatch.records import InputError
from polarwatch.study import Study, load_study

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection
    from polarwatch.storage.studies import StudyVersion

GIVEN_AT_START = "study given at start"  # a setting

YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyOptions:
    """What `up` and `worker` were told about the study. Making it checks the options."""

    file: Path | None = None
    keywords: list[str] | None = None
    sides: str | None = None
    yes: bool = False
    default: Study | None = None  # in place of the stored study

    def __post_init__(self) -> None:
        self._study(None)

    def apply(self, db: "Connection", origin: str) -> None:
        """The same options at the next start do not undo what has been changed since."""
        from polarwatch.storage.settings import save_setting, setting
        from polarwatch.storage.studies import provenance, stored_study

        stored = stored_study(db)
        if stored and not (self.file or self.keywords or self.sides or self.default):
            return
        given = provenance(self._study(None))["study"]
        if not stored or given != setting(db, GIVEN_AT_START):
            change_study(db, self._study(stored), origin, yes=self.yes)
            save_setting(db, GIVEN_AT_START, given)
        elif self._study(stored) != stored:
            log.warning(
                "The study has been changed since it was first given, and stays as it is. "
                "See `polarwatch study history`, or use `polarwatch study apply`."
            )

    def _study(self, stored: Study | None) -> Study:
        parts = {"keywords": self.keywords or (), "sides": self.sides or ()}
        return load_study(self.file, **parts, default=self.default or stored)


def change_study(
    db: "Connection", study: Study, origin: str, *, yes: bool, undoes: "StudyVersion | None" = None
) -> None:
    from polarwatch.jobs.study_change import differences, losses
    from polarwatch.storage.studies import StudyChanged, adopt_study, check_change, stored_study

    if (stored := stored_study(db)) and stored != study:
        check_change(db, stored, study)
        lost = losses(db, stored, study)
        for line in differences(stored, study) + lost:
            say(line)
        if lost and not yes:
            _confirm()
    try:
        adopt_study(db, study, origin, replaces=stored, undoes=undoes)
    except StudyChanged:
        raise InputError("Someone else has just changed the study. Try again.") from None


def watch_keyword(db: "Connection", keyword: str) -> None:
    """Add it, unless it is watched. That hides nothing, so there is nothing to confirm."""
    from polarwatch.storage.studies import stored_study

    change_study(db, (stored_study(db) or load_study()).watching(keyword), "watch", yes=False)


def _confirm() -> None:
    try:
        typer.confirm("Change the study?", abort=True, err=True)
    except typer.Abort:
        raise InputError(
            "The study is unchanged. To change it from a script, pass --yes here or to "
            "`polarwatch study apply`. To add a keyword, use `polarwatch watch`."
        ) from None
