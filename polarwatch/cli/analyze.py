from enum import StrEnum
from typing import Annotated

import typer

from polarwatch.cli.options import (
    BackendOption,
    KeywordOption,
    PeriodOption,
    SampleOption,
    SidesOption,
    SinceOption,
    StudyOption,
    UntilOption,
    chosen_study,
)
from polarwatch.cli.output import Format, FormatOption, print_dataclasses, progress_bar
from polarwatch.cli.reading import Reading, reads_files
from polarwatch.inference.backends import Backend
from polarwatch.ingest.matching import Matcher
from polarwatch.periods import Grain, chosen_dates
from polarwatch.study import load_study


class Table(StrEnum):
    SCORES = "scores"
    ATTENTION = "attention"


@reads_files
def analyze(
    reading: Reading,
    study_file: StudyOption = None,
    keyword: KeywordOption = None,
    sides: SidesOption = None,
    period: PeriodOption = Grain.MONTH,
    since: SinceOption = None,
    until: UntilOption = None,
    sample: SampleOption = None,
    table: Annotated[Table, typer.Option(help="Attention needs no model.")] = Table.SCORES,
    form: FormatOption = Format.TABLE,
    backend: BackendOption = Backend.AUTO,
    raw: Annotated[bool, typer.Option("--raw", help="Clean nothing, and keep repeats.")] = False,
) -> None:
    """Score how differently two sides use each keyword in files."""
    from polarwatch.api import score_matched
    from polarwatch.offline.contents import read_contents
    from polarwatch.offline.models import Models
    from polarwatch.offline.scores import attention_in
    from polarwatch.results import Attention, Score

    study = chosen_study(study_file, keyword, sides) or load_study()
    dates, matched = chosen_dates(since, until), reading.records(Matcher(study, raw=raw))
    if table is Table.ATTENTION:
        print_dataclasses(
            Attention, attention_in(read_contents(matched), study, period, dates), form
        )
        return
    models = Models(backend, progress=progress_bar)
    print_dataclasses(
        Score, score_matched(matched, study, period, models, dates, sample, raw=raw), form
    )
