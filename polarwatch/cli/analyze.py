from collections.abc import Sequence
from dataclasses import astuple, fields
from typing import Annotated, Any

import typer

from polarwatch.cli.options import (
    BackendOption,
    KeywordOption,
    PeriodOption,
    SidesOption,
    StudyOption,
    chosen_study,
)
from polarwatch.cli.output import Format, FormatOption, print_rows, progress_bar
from polarwatch.cli.reading import Reading, reads_files
from polarwatch.inference.backends import Backend
from polarwatch.ingest.matching import Matcher
from polarwatch.periods import Grain
from polarwatch.records import Passage
from polarwatch.study import load_study


@reads_files
def analyze(
    reading: Reading,
    study_file: StudyOption = None,
    keyword: KeywordOption = None,
    sides: SidesOption = None,
    period: PeriodOption = Grain.MONTH,
    form: FormatOption = Format.TABLE,
    backend: BackendOption = Backend.AUTO,
    raw: Annotated[bool, typer.Option("--raw", help="Clean nothing, and keep repeats.")] = False,
) -> None:
    """Score files, with no services."""
    from polarwatch.analysis.polarization import Score
    from polarwatch.inference.encoder import load_encoder
    from polarwatch.streams.offline import counted_mentions, score_mentions

    study = chosen_study(study_file, keyword, sides) or load_study()
    matched, scores = reading.records(Matcher(study, raw=raw)), []
    if mentions := counted_mentions(matched, keep_repeats=raw):
        encoder, done = load_encoder(backend), 0
        with progress_bar("Embedding") as show:

            def embed(passages: Sequence[Passage]) -> Any:
                nonlocal done
                show(done, len(mentions))
                done += len(passages)
                return encoder.embed(passages)

            scores = list(score_mentions(mentions, study, period, embed))
    print_rows([field.name for field in fields(Score)], map(astuple, scores), form)
