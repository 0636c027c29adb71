"""The commands as functions, for notebooks and scripts. Given records, they need no services."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polarwatch.analysis.discovery import ranked_terms
from polarwatch.analysis.sample import keep_for_samples
from polarwatch.api.inputs import Inputs, open_corpus, read_inputs, text_of
from polarwatch.api.tables import Scores, SpanLists, Terms, as_frame
from polarwatch.inference.backends import Backend
from polarwatch.ingest.files import ReadOptions
from polarwatch.ingest.files.options import SavedAs
from polarwatch.ingest.matching import Matcher
from polarwatch.offline.audit import AuditFiles, read_key, read_sheet, write_sheet
from polarwatch.offline.models import Models
from polarwatch.offline.regard_groups import regard_by_group
from polarwatch.offline.scores import score_contents
from polarwatch.periods import Grain, chosen_dates, halves, read_period
from polarwatch.records import InputError, Record, Span
from polarwatch.report.audit import Audit
from polarwatch.report.explanation import (
    Explanation,
    choose_subject,
    explain_subject,
    watched_keyword,
)
from polarwatch.results import Quote, Score, Term
from polarwatch.study import Study, load_study

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = [
    "Score",
    "Span",
    "Term",
    "regard_by_group",
]  # which `polarwatch` takes from here, with the rest

Day = str | date | None


def analyze(
    records: Inputs,
    study: Study | None = None,
    *,
    period: str = "month",
    options: ReadOptions | None = None,
    backend: str = "auto",
    raw: bool = False,
    since: Day = None,
    until: Day = None,
    sample: int | None = None,
) -> Scores:
    """Score records, dicts of their fields, files and folders, as `polarwatch analyze` does.

    Bad records are reported on standard error and passed over. A file that cannot be read in
    full raises InputError, before any model is loaded.
    """
    grain, models, dates = Grain(period), Models(Backend(backend)), chosen_dates(since, until)
    study, sample = study or load_study(), _checked(sample)
    contents = read_inputs(records, Matcher(study, raw=raw), options)
    scores = Scores(score_contents(contents, study, grain, models, dates, sample, raw=raw))
    scores.synthetic = study.synthetic
    return scores


def explain(
    keyword: str,
    records: Inputs | None = None,
    study: Study | None = None,
    *,
    since: Day = None,
    until: Day = None,
    split: Day = None,
    medium: str | None = None,
    sides: Sequence[str] = (),
    regard: bool = True,
    gradients: bool = False,
    sample: int | None = None,
    options: ReadOptions | None = None,
    backend: str = "auto",
) -> Explanation:
    """How two sides differ on a word. `medium` and `sides` choose among those of the study.

    With records and no study, `sides` makes sides of sources, as on the command line.
    """
    dates, day = chosen_dates(since, until), read_period(split, "split").first if split else None
    keep, models = keep_for_samples([dates, *halves(dates, day)]), Models(Backend(backend))
    (study, sides), sample = _study_and_choice(records, study, sides), _checked(sample)
    with open_corpus(records, study, options, models, keep, keyword, regard=regard) as corpus:
        keyword = watched_keyword(corpus.study, keyword)
        subject = choose_subject(corpus, keyword, dates, medium, sides)
        return explain_subject(corpus, subject, dates, day, sample, gradients=gradients)


def discover(
    records: Inputs | None = None,
    study: Study | None = None,
    *,
    since: Day = None,
    until: Day = None,
    sample: int | None = None,
    options: ReadOptions | None = None,
    backend: str = "auto",
) -> Terms:
    """The words, phrases and names that the sides share, the most divided first."""
    dates, models = chosen_dates(since, until), Models(Backend(backend))
    keep = keep_for_samples([dates], _checked(sample))
    with open_corpus(records, study, options, models, keep) as corpus:
        return Terms(ranked_terms(corpus, dates, sample))


def mentions(
    keyword: str,
    records: Inputs | None = None,
    study: Study | None = None,
    *,
    since: Day = None,
    until: Day = None,
    vectors: bool = False,
    options: ReadOptions | None = None,
    backend: str = "auto",
) -> "DataFrame":
    """A row for each mention that is not a repeat. `vectors` adds its unit and its vector."""
    dates, models, rows = chosen_dates(since, until), Models(Backend(backend)), []
    units = dict[tuple[str, str, str], int]()  # numbered, as a unit's name may be a person's
    with open_corpus(records, study, options, models, lambda *_: False, keyword) as corpus:
        keyword = watched_keyword(corpus.study, keyword)
        for medium in corpus.spans(dates):
            if not vectors:
                rows += [
                    {"medium": medium, **asdict(x)} for x in corpus.quotes(keyword, medium, dates)
                ]
                continue
            for use in corpus.uses(keyword, medium, dates, None):
                unit = units.setdefault((medium, use.quote.side, use.unit), len(units))
                rows.append(
                    {"medium": medium, "unit": unit, "vector": use.vector, **asdict(use.quote)}
                )
    return as_frame(Quote, rows, first=["medium", *["unit", "vector"] * vectors])


def regard(
    texts: Iterable[str | Record | Mapping[Any, Any]],
    spans: Sequence[Sequence[tuple[int, int]] | None] | None = None,
    *,
    backend: str = "auto",
    weights: str | PathLike[str] | None = None,
) -> SpanLists:
    """The characters and topics of each text, with the author's regard for them.

    Where `spans` has (start, end) pairs for a text, just those are scored.
    """
    if isinstance(texts, str | Record | Mapping) or hasattr(texts, "columns"):
        raise TypeError('regard() takes a list of texts or records, or a column: frame["text"]')
    plain = [text_of(number, item) for number, item in enumerate(texts)]
    models = Models(Backend(backend), Path(weights) if weights else None)
    return SpanLists(models.scorer.score(plain, spans))


def draw_audit(
    keyword: str,
    sheet: str | PathLike[str],
    records: Inputs | None = None,
    study: Study | None = None,
    *,
    size: int = 200,
    since: Day = None,
    until: Day = None,
    medium: str | None = None,
    sides: Sequence[str] = (),
    sample: int | None = None,
    options: ReadOptions | None = None,
    backend: str = "auto",
) -> Path:
    """Write a blind sheet for a coder, as `polarwatch audit` does. Returns the path of its key."""
    dates, models = chosen_dates(since, until), Models(Backend(backend))
    (study, sides), sample = _study_and_choice(records, study, sides), _checked(sample)
    files = AuditFiles.named(keyword, Path(sheet), None)
    files.check_new()
    with open_corpus(records, study, options, models, lambda *_: False, keyword) as corpus:
        keyword = watched_keyword(corpus.study, keyword)
        subject = choose_subject(corpus, keyword, dates, medium, sides)
        write_sheet(corpus, subject, dates, files, size, sample)
    return files.key


def read_audit(
    keyword: str,
    sheet: str | PathLike[str],
    key: str | PathLike[str] | None = None,
    *,
    encoding: str = "utf-8",
) -> Audit:
    """Each side's agreement with the coder of a sheet, and the corrected regard gap."""
    files = AuditFiles.named(keyword, Path(sheet), Path(key) if key else None)
    return read_sheet(files.sheet, read_key(files.key, keyword), SavedAs(encoding=encoding))


def _study_and_choice(
    records: Inputs | None, study: Study | None, sides: Sequence[str]
) -> tuple[Study | None, Sequence[str]]:
    """With records and no study, `sides` makes one. Otherwise it chooses among the study's."""
    sides = sides.split(",") if isinstance(sides, str) else sides
    if sides and records is not None and not study:
        return load_study(sides=sides), ()
    return study, sides


def _checked(sample: int | None) -> int | None:
    if sample is not None and sample < 1:
        raise InputError(f"sample must be 1 or more, not {sample}.")
    return sample
