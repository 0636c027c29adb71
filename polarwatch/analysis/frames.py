"""What a keyword's frames say about two sides: their shares, the mix share, and what moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polarwatch.analysis.clustering import PASTED_COSINE, Indices, find_centres, nearest
from polarwatch.analysis.corpus import Use, units_of, vectors_of
from polarwatch.analysis.frame_labels import context, labels
from polarwatch.analysis.polarization import MIN_UNITS, Floats, divergence, half_width
from polarwatch.analysis.regard_difference import (
    NO_VARIANCE,
    Sample,
    adjusted_p_values,
    difference,
    effective_units,
    mean_variance,
)
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL
from polarwatch.results import Quote

EXAMPLES = 2  # a side


@dataclass(frozen=True)
class Share:
    """The part of a side's mentions that are in a frame, with its 95% interval over units."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Move:
    """A change in the share of one side's mentions that are in a frame."""

    label: str
    side: str
    before: float
    after: float
    low: float  # the 95% interval of `after - before`
    high: float
    p_adjusted: float  # Holm's, over all frames and both sides


@dataclass(frozen=True)
class Frames:
    keyword: str
    centres: Floats
    phrases: list[list[str]]  # of each frame, the most typical first; a frame may have none

    @classmethod
    def find(cls, keyword: str, uses: Sequence[Use], seed: int = 0) -> Self:
        """From every side's uses. One frame alone says nothing, so there are none or several."""
        centres = find_centres(uses, seed)
        if len(centres) < 2:
            return cls(keyword, centres[:0], [])
        return cls(keyword, centres, labels(keyword, _members(centres, uses)))

    @property
    def labels(self) -> list[str]:
        return [", ".join(own) or f"unnamed frame {n}" for n, own in enumerate(self.phrases, 1)]

    def __len__(self) -> int:
        return len(self.phrases)

    def of(self, uses: Sequence[Use]) -> Indices:
        return nearest(self.centres, vectors_of(uses))

    def members(self, uses: Sequence[Use]) -> list[list[Use]]:
        return _members(self.centres, uses) if self else []

    def samples(self, uses: Sequence[Use]) -> list[Sample]:
        """For each frame, 1 for the uses that are in it and 0 for the others."""
        if not self:
            return []
        frames, units = self.of(uses), np.array([use.unit for use in uses])
        return [Sample.of((frames == frame).astype(float), units) for frame in range(len(self))]

    def phrase_shares(self, uses: Sequence[Use]) -> list[float | None]:
        """For each frame, the share of all these uses that have its first phrase, word for word."""
        contexts = [context(self.keyword, use.quote) for use in uses] if self else []
        return [
            sum(f" {own[0]} " in one for one in contexts) / len(uses) if own and uses else None
            for own in self.phrases
        ]

    def examples(self, frame: int, members: Sequence[Use]) -> list[Quote]:
        """One side's uses nearest the centre, of different units and sentences.

        Those that have the label's first phrase come first, so that the label can be checked.
        """

        def rank(use: Use) -> tuple[bool, float]:
            near = context(self.keyword, use.quote)
            has_phrase = any(f" {phrase} " in near for phrase in self.phrases[frame][:1])
            return not has_phrase, -float(use.vector @ self.centres[frame])

        chosen: list[Use] = []
        for use in sorted(members, key=rank):
            if all(x.unit != use.unit and x.vector @ use.vector < PASTED_COSINE for x in chosen):
                chosen.append(use)
            if len(chosen) == EXAMPLES:
                break
        return [use.quote for use in chosen]

    def mix_share(self, a: Sequence[Use], b: Sequence[Use]) -> float:
        """The part of the divergence that is due to a different mix of frames, from 0 to 1.

        It is the product of two differences between the sides: that of their mean vectors, and
        that of their frames' centres. As in the divergence, only pairs of different units count.
        """
        centres = np.array([
            vectors_of(own).mean(0, float) if own else self.centres[frame]
            for frame, own in enumerate(self.members([*a, *b]))
        ])  # fmt: skip

        def shifted(sign: int) -> float:
            sides = (
                [
                    replace(x, vector=x.vector + sign * centres[frame])
                    for x, frame in zip(own, self.of(own), strict=True)
                ]
                for own in (a, b)
            )
            return divergence(*map(units_of, sides))

        return float(np.clip((shifted(1) - shifted(-1)) / 4 / shifted(0), 0, 1))

    def moves(self, before: Sequence[Use], after: Sequence[Use]) -> list[Move]:
        """The changes that are significant, the largest first."""
        tests = []
        for side in sorted({use.quote.side for use in before}):
            old, new = ([x for x in uses if x.quote.side == side] for uses in (before, after))
            for label, then, now in zip(self.labels, *map(self.samples, (old, new)), strict=True):
                tests.append(
                    (label, side, then.mean or 0.0, now.mean or 0.0, difference(now, then))
                )
        adjusted = adjusted_p_values([found.p_value for *_, found in tests])
        moved = [
            Move(label, side, then, now, max(found.low or 0, -1), min(found.high or 0, 1), p)
            for (label, side, then, now, found), p in zip(tests, adjusted, strict=True)
            if p is not None and p <= SIGNIFICANCE_LEVEL
        ]
        return sorted(moved, key=lambda move: -abs(move.after - move.before))


def moved_frames(keyword: str, before: Sequence[Use], after: Sequence[Use]) -> list[Move]:
    """The frames are found in both stretches together, so that one which is new can appear."""
    return Frames.find(keyword, [*before, *after]).moves(before, after)


def _members(centres: Floats, uses: Sequence[Use]) -> list[list[Use]]:
    found: list[list[Use]] = [[] for _ in centres]
    for use, frame in zip(uses, nearest(centres, vectors_of(uses)), strict=True):
        found[frame].append(use)
    return found


def share(sample: Sample) -> Share:
    """Wilson's interval, for as many independent mentions as would give the units' variance."""
    value, units = sample.mean, len(sample.counts)
    if value is None or units < MIN_UNITS:
        return Share(value)
    variance = mean_variance(sample.counts, sample.sums)
    n = value * (1 - value) / variance if variance > NO_VARIANCE else effective_units(sample)
    n = min(n, len(sample.values))
    t = half_width(1, units - 1)
    centre, margin = value + t**2 / (2 * n), t * (value * (1 - value) / n + (t / n) ** 2 / 4) ** 0.5
    low, high = ((centre + sign * margin) / (1 + t**2 / n) for sign in (-1, 1))
    return Share(value, max(low, 0), min(high, 1))
