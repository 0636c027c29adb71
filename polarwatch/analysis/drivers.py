"""The shows and public accounts that carry a gap."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polarwatch.analysis.corpus import Use, units_of
from polarwatch.analysis.polarization import MIN_UNITS, Units, divergence

TOP_DRIVERS = 5


@dataclass(frozen=True)
class Driver:
    speaker: str
    side: str
    mentions: int
    divergence_without: float


def drivers(a: Sequence[Use], b: Sequence[Use]) -> list[Driver]:
    """The named speakers without whom the divergence would be lowest, the largest first."""
    units_a, units_b = units_of(a), units_of(b)
    if min(len(units_a), len(units_b)) < MIN_UNITS:
        return []
    whole = divergence(units_a, units_b)
    found = [*_left_out(a, units_a, units_b, whole), *_left_out(b, units_b, units_a, whole)]
    found.sort(key=lambda one: (one.divergence_without, one.speaker))
    return [one for one in found[:TOP_DRIVERS] if one.divergence_without < whole]


def without(uses: Sequence[Use], driver: Driver) -> list[Use]:
    gone = driver.side, _name(driver.speaker)
    return [x for x in uses if not (x.is_named and (x.quote.side, _name(x.quote.speaker)) == gone)]


def _left_out(uses: Sequence[Use], own: Units, other: Units, whole: float) -> Iterator[Driver]:
    """Each speaker's units are subtracted from the side's totals, which is exact and quick."""
    by_speaker = defaultdict(list)
    for use in uses:
        if use.is_named:
            by_speaker[_name(use.quote.speaker)].append(use)
    squares, pairs = own.squares.sum(), own.counts @ own.counts
    other_mean = other.total / other.counts.sum()

    def own_part(gone: Units) -> float:
        """The terms of the divergence that depend on this side."""
        total, n = own.total - gone.total, own.counts.sum() - gone.counts.sum()
        within = total @ total - squares + gone.squares.sum()
        cosine = within / (n**2 - pairs + gone.counts @ gone.counts)
        return float(cosine / 2 - total @ other_mean / n)

    rest = whole - own_part(Units(own.counts[:0], own.sums[:0]))
    for its in by_speaker.values():
        if len(own) - len(gone := units_of(its)) >= 2:
            yield Driver(its[0].quote.speaker, its[0].quote.side, len(its), rest + own_part(gone))


def _name(speaker: str) -> str:
    return speaker.casefold().removeprefix("@")
