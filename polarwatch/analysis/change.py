"""How the gap between two sides changed at a date."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

from polarwatch.analysis.corpus import Use, units_of
from polarwatch.analysis.frames import Frames, Move
from polarwatch.analysis.polarization import MIN_UNITS, divergence, interval
from polarwatch.analysis.vocabulary import MIN_ORDINARY_WORDS, ordinary
from polarwatch.results import Term

Sides = tuple[Sequence[Use], Sequence[Use]]


@dataclass(frozen=True)
class Gap:
    """A divergence with its 95% interval, which need three units a side."""

    n_a: int
    n_b: int
    units_a: int
    units_b: int
    divergence: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Comparison:
    before: Gap
    after: Gap
    difference: float | None = None  # after less before
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Change(Comparison):
    """`date` is the first day of `after`."""

    date: date
    same_units: Comparison  # of the shows and accounts that use the keyword before and after
    ordinary_words: int  # that were measured both before and after
    ordinary_difference: float | None  # their median
    percentile: float | None  # of them, whose divergence rose less than the keyword's
    moves: list[Move]


def gap(a: Sequence[Use], b: Sequence[Use]) -> Gap:
    sides = units_of(a), units_of(b)
    if min(map(len, sides)) < MIN_UNITS:
        return Gap(len(a), len(b), len(sides[0]), len(sides[1]))
    return Gap(len(a), len(b), len(sides[0]), len(sides[1]), divergence(*sides), *interval(*sides))


def change(
    sides: Sides,
    day: date,
    frames: Frames,
    names: tuple[str, str],
    vocabularies: Iterable[list[Term]],
) -> Change:
    """`vocabularies` gives the terms of the days before, and of those after.

    They take minutes to measure, so it is read only if there is a difference to place among them.
    """
    before = _among(sides, lambda use: use.quote.time.date() < day)
    after = _among(sides, lambda use: use.quote.time.date() >= day)
    whole = _compare(gap(*before), gap(*after))
    staying = _speakers(before) & _speakers(after)
    same_units = _compare(
        *(gap(*_among(part, lambda use: _speaker(use) in staying)) for part in (before, after))
    )
    rises, typical, place = list[float](), None, None
    if whole.difference is not None:
        old, new = ({x.term: x.divergence for x in ordinary(its, *names)} for its in vocabularies)
        rises = [new[term] - old[term] for term in old.keys() & new.keys()]
        if len(rises) >= MIN_ORDINARY_WORDS:
            typical = median(rises)
            place = 100 * sum(rise < whole.difference for rise in rises) / len(rises)
    return Change(
        **vars(whole),
        date=day,
        same_units=same_units,
        ordinary_words=len(rises),
        ordinary_difference=typical,
        percentile=place,
        moves=frames.moves([*before[0], *before[1]], [*after[0], *after[1]]),
    )


def _compare(before: Gap, after: Gap) -> Comparison:
    """Zou and Donner's interval, which joins the two intervals and so keeps their skew."""
    match before, after:
        case (
            Gap(divergence=float(old), low=float(old_low), high=float(old_high)),
            Gap(divergence=float(new), low=float(new_low), high=float(new_high)),
        ):
            down = math.hypot(new - new_low, old_high - old)
            up = math.hypot(new_high - new, old - old_low)
            return Comparison(before, after, new - old, new - old - down, new - old + up)
    return Comparison(before, after)


def _among(sides: Sides, test: Callable[[Use], bool]) -> Sides:
    return list(filter(test, sides[0])), list(filter(test, sides[1]))


def _speakers(sides: Sides) -> set[tuple[str, str]]:
    return {_speaker(use) for own in sides for use in own}


def _speaker(use: Use) -> tuple[str, str]:
    """A show is another unit each day, but it is the same show before and after."""
    is_show = use.unit.startswith("show:")
    return use.quote.side, use.quote.speaker.casefold() if is_show else use.unit
