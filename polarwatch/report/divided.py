"""The most divided words, watched or found, each with a sentence that places it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from polarwatch.analysis.discovery import is_divided
from polarwatch.analysis.summary import standing
from polarwatch.periods import Grain, Period
from polarwatch.report.ranking import RankedSubject
from polarwatch.report.sharing import shown_rows
from polarwatch.storage.database import Connection
from polarwatch.storage.page import significant_terms
from polarwatch.storage.views import select
from polarwatch.study import Study
from polarwatch.subjects import Subject

MOST_FOUND = 15

T = TypeVar("T")


@dataclass(frozen=True)
class Word:
    subject: Subject
    days: Period
    sentence: str
    score: Any  # with `divergence`, `low`, `high`, `n_a` and `n_b`; None with too little data
    band: Any  # the row of `polarwatch.ordinary_words` for those days, if there is one


def watched_word(db: Connection, entry: RankedSubject) -> Word:
    subject, score, days = entry.subject, entry.score, entry.window
    word, sides = f"“{subject.keyword}”", " and ".join(subject.sides)
    if entry.verdict == "too little data":
        said = f"There is too little data to say whether {sides} use {word} differently."
        return Word(subject, days, said, None, None)
    rolling = Grain.ROLLING.value
    placed = select(db, "percentiles", **asdict(subject), grain=rolling, first_day=days.first)
    band = _band(db, subject, grain=rolling) if placed else None
    if entry.verdict != "apart":
        allowed = ", once the number of keywords is allowed for" * (score.low > 0)
        said = f"There is no clear gap in how {sides} use {word}{allowed}."
    elif band:
        said = standing(subject, placed[0].percentile, placed[0].words, score.low < band.median)
    else:
        said = f"The sides {sides} use {word} differently, but no ordinary words are measured yet."
    return Word(subject, days, said, score, band)


def found_words(db: Connection, study: Study, *, quotes: bool) -> list[Word]:
    """What `discover` lists for the last 30 days, without the keywords and their spellings."""
    watched = {x for name, its in study.watched.items() for x in (name, *its.spellings)}
    terms = [x for x in significant_terms(db) if is_divided(x) and x.term.lower() not in watched]
    words, bands = [], dict[tuple[str, ...], Any]()
    for term in once_each(shown_rows(terms, quotes=quotes), lambda x: x.term)[:MOST_FOUND]:
        subject = Subject(term.term, *(pair := (term.medium, term.side_a, term.side_b)))
        if pair not in bands:
            bands[pair] = _band(db, subject, grain=term.grain, first_day=term.first_day)
        band = bands[pair]
        among = (band.words, term.low < band.median) if band else (0, False)
        days = Period.between(term.first_day, term.last_day)
        words.append(Word(subject, days, standing(subject, term.percentile, *among), term, band))
    return words


def once_each(ranked: list[T], word: Callable[[T], str]) -> list[T]:
    """A word is shown for the medium and the sides that it divides most."""
    first: dict[str, T] = {}
    for one in ranked:
        first.setdefault(word(one), one)
    return list(first.values())


def read_bands(db: Connection, subject: Subject, **where: Any) -> list[Any]:
    where |= {"medium": subject.medium, "side_a": subject.side_a, "side_b": subject.side_b}
    return select(db, "ordinary_words", **where, order="first_day")


def _band(db: Connection, subject: Subject, **where: Any) -> Any:
    return next(iter(read_bands(db, subject, **where)), None)
