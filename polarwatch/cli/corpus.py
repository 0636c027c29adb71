"""What `explain`, `discover` and `passages` share: with paths they read files, or else the monitor.

@reads_files_or_monitor
def explain(source: Source, ...) -> None:
    with source.open() as corpus:
        ...
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate

from polarwatch.cli.options import (
    BackendOption,
    DatabaseOption,
    SidesOption,
    SinceOption,
    StudyOption,
    UntilOption,
    open_monitor,
)
from polarwatch.cli.output import progress_bar
from polarwatch.cli.reading import Reading, may_read_files, with_options_of
from polarwatch.inference.backends import Backend
from polarwatch.periods import Period, chosen_dates
from polarwatch.records import InputError, Record
from polarwatch.study import load_study

if TYPE_CHECKING:
    from polarwatch.analysis.corpus import Corpus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    reading: Reading
    dates: Period
    study_file: Path | None
    sides: str | None
    backend: Backend
    database: str | None

    @property
    def medium(self) -> str | None:
        medium = self.reading.options.medium
        return medium.strip().lower() if medium else None

    @property
    def side_names(self) -> list[str]:
        """Where `--sides` chooses among a study's sides. Otherwise it makes sides of sources."""
        has_study = self.study_file or not self.reading.files
        return self.sides.split(",") if self.sides and has_study else []

    @contextmanager
    def open(
        self,
        keyword: str | None = None,
        keep: Callable[[str, Record], bool] = lambda side, record: True,
        *,
        regard: bool = False,
        chooses_sides: bool = False,
    ) -> Iterator["Corpus"]:
        """`keep` and `regard` say which whole records and scores of files will be needed."""
        from polarwatch.ingest.matching import Matcher
        from polarwatch.offline.contents import read_contents
        from polarwatch.offline.corpus import FileCorpus, with_keyword
        from polarwatch.offline.models import Models

        sides = None if chooses_sides and self.side_names else self.sides
        if not self.reading.files:
            if sides:
                raise InputError("--sides is for files. The monitor compares its study's sides.")
            with self._monitor() as corpus:
                yield corpus
            return
        study = load_study(self.study_file, sides=sides or ())
        study = with_keyword(study, keyword) if keyword else study
        contents = read_contents(self.reading.records(Matcher(study)), keep)
        yield FileCorpus(contents, study, Models(self.backend, progress=progress_bar), regard)

    @contextmanager
    def _monitor(self) -> Iterator["Corpus"]:
        from polarwatch.cli.refreshing import measure_backlog
        from polarwatch.jobs.corpus import current_corpus
        from polarwatch.offline.models import Models

        with open_monitor(self.database) as db:
            if warning := measure_backlog(db, self.database, None, None).warning:
                log.warning("%s", warning)
            yield current_corpus(db, self.backend, Models(progress=progress_bar).in_steps)


def _source(
    reading: Reading,
    since: SinceOption = None,
    until: UntilOption = None,
    study_file: StudyOption = None,
    sides: SidesOption = None,
    backend: BackendOption = Backend.AUTO,
    database: DatabaseOption = None,
) -> Source:
    return Source(reading, chosen_dates(since, until), study_file, sides, backend, database)


def reads_files_or_monitor(
    command: Callable[Concatenate[Source, ...], None],
) -> Callable[..., None]:
    """Give a command the optional paths and the options above, as its first argument."""
    return may_read_files(with_options_of(_source, command))
