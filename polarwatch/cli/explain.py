import json
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polarwatch.analysis.sample import keep_for_samples
from polarwatch.cli.corpus import Source, reads_files_or_monitor
from polarwatch.cli.options import FileRegardOption, SampleOption
from polarwatch.periods import halves, read_period
from polarwatch.records import InputError

FIGURE_KINDS = "png", "svg", "pdf"


class Form(StrEnum):
    TEXT = "text"
    JSON = "json"


@reads_files_or_monitor
def explain(
    source: Source,
    keyword: Annotated[str, typer.Argument(help="A word or phrase.")],
    split: Annotated[
        str | None, typer.Option(help="Compare the days before this with the rest.", metavar="DATE")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(help="Also draw the frames, as PNG, SVG or PDF.", metavar="FILE")
    ] = None,
    gradients: Annotated[
        bool, typer.Option("--gradients", help="Also list words by Integrated Gradients (slow).")
    ] = False,
    regard: FileRegardOption = True,
    sample: SampleOption = None,
    form: Annotated[Form, typer.Option("--format")] = Form.TEXT,
) -> None:
    """Say how two sides differ on a word: its frames, drivers, words, regard and passages."""
    from polarwatch.report.explanation import choose_subject, explain_subject, watched_keyword
    from polarwatch.report.files import FIGURE

    day, dates = read_period(split, "--split").first if split else None, source.dates
    kind = figure.suffix.lower().removeprefix(".") if figure else ""
    if figure:
        if kind not in FIGURE_KINDS:
            raise InputError(f"--figure: give a name that ends in .{', .'.join(FIGURE_KINDS)}.")
        FIGURE.check(figure)
    keep = keep_for_samples([dates, *halves(dates, day)])
    with source.open(keyword, keep, regard=regard, chooses_sides=True) as corpus:
        keyword = watched_keyword(corpus.study, keyword)
        subject = choose_subject(corpus, keyword, dates, source.medium, source.side_names)
        found = explain_subject(corpus, subject, dates, day, sample, gradients=gradients)
    print(json.dumps(found.to_dict(), indent=2, default=_iso) if form is Form.JSON else found)
    if figure:
        from polarwatch.report.drawing import figure_bytes

        FIGURE.write(figure, figure_bytes(found.plot(), kind))


def _iso(day: date) -> str:
    return day.isoformat()
