from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polarwatch.analysis.sample import keep_for_samples
from polarwatch.cli.options import (
    BackendOption,
    FileRegardOption,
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
from polarwatch.ingest.tally import say
from polarwatch.periods import Grain, chosen_dates
from polarwatch.records import InputError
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
    html: Annotated[
        Path | None,
        typer.Option(
            help="Also write the whole report: frames, words, regard and passages.", metavar="FILE"
        ),
    ] = None,
    regard: FileRegardOption = True,
) -> None:
    """Score how differently two sides use each keyword in files.

    Vectors are cached, so another run over the same texts is quick. `forget --cache` clears them.
    """
    from polarwatch.offline.contents import read_contents
    from polarwatch.offline.models import Models
    from polarwatch.offline.scores import attention_in, score_contents
    from polarwatch.report.files import PAGE
    from polarwatch.results import Attention, Score

    study, dates = (
        chosen_study(study_file, keyword, sides) or load_study(),
        chosen_dates(since, until),
    )
    if html:
        if raw or table is not Table.SCORES:
            raise InputError("--html cannot be used with --raw or --table attention.")
        PAGE.check(html)  # before the long wait
    keep = keep_for_samples([dates]) if html else lambda *_: False
    contents = read_contents(reading.records(Matcher(study, raw=raw)), keep)
    if table is Table.ATTENTION:
        print_dataclasses(Attention, attention_in(contents, study, period, dates), form)
        return
    models = Models(backend, progress=progress_bar)
    scores = score_contents(contents, study, period, models, dates, sample, raw=raw)
    print_dataclasses(Score, scores, form)
    if html:
        from polarwatch.offline.corpus import FileCorpus
        from polarwatch.offline.html_report import render_analysis

        corpus = FileCorpus(contents, study, models, regard)
        PAGE.write(html, render_analysis(corpus, scores, dates, sample))
        say(f"The report is in {html}.")
