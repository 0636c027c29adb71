"""The plain sentences with which an explanation opens."""

import math

from polarwatch.analysis.change import Change
from polarwatch.analysis.explanation import Description, Findings, Frame
from polarwatch.analysis.frames import Move
from polarwatch.analysis.polarization import MIN_UNITS
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL
from polarwatch.subjects import Subject
from polarwatch.wording import count, units

FEW_UNITS = 10  # a side; the interval's coverage has been measured from this many on
TYPICAL = 50  # the percentile of a typical word
MOSTLY_WITHIN = 0.5  # a mix share below which the frames alone would mislead


def summary(found: Findings, *, is_apart: bool = True) -> list[str]:
    """`is_apart` is false for a gap that fails once the others shown with it are allowed for."""
    score = found.score
    word, a, b = f"“{score.keyword}”", score.side_a, score.side_b
    if score.low is None:
        return [
            f"There is too little data to say whether {a} and {b} use {word} differently.",
            f"They have {count(score.n_a)} and {count(score.n_b, 'mention')}, from "
            f"{count(score.units_a or 0)} and {count(score.units_b or 0)} units (accounts, "
            f"show-days, pages or hours), and each side needs {MIN_UNITS} units.",
        ]
    if is_apart and score.low > 0:
        is_unsure = (found.percentile_low or 0) < TYPICAL
        among = standing(Subject.of(score), found.percentile, found.ordinary_words, is_unsure)
        opening, closing = [among, how_they_differ(found)], caveat(found)
        if not (closing or found.change) and score.separation is not None:
            closing = separation_in_words(score.separation)
    else:
        allowed = ", once the number of comparisons is allowed for" * (score.low > 0)
        opening = [f"There is no clear gap in how {a} and {b} use {word}{allowed}."]
        bound = math.ceil(1000 * (score.high or 0)) / 1000
        closing = (
            _little_data(found)
            or f"From {units(score)}, the divergence is under {bound:.3f}, with 95% confidence."
        )
    changed = _changed(found, found.change) if found.change else ""
    return list(filter(None, [*opening, changed, closing]))


def separation_in_words(separation: float) -> str:
    return (
        "Shown one mention from each side, the model tells which is whose "
        f"{separation:.0%} of the time; a guess would be right half the time."
    )


def phrase(label: str) -> str:
    """A frame's most typical phrase."""
    return f"“{label.split(', ')[0]}”"


def _percent(share: float | None) -> str:
    """Rounding never turns some into none, or most into all."""
    if share and not 0.005 < share < 0.995 and share != 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share or 0:.0%}"


def leading_frames(found: Description) -> list[Frame | None]:
    """For each side, the frame in which its share is clearly and furthest ahead.

    It must also say the frame's first phrase more often, or the name would be the other side's.
    """
    clear = [
        x for x in found.frames if x.p_adjusted is not None and x.p_adjusted <= SIGNIFICANCE_LEVEL
    ]

    def leading(sign: int) -> Frame | None:
        def lead(a: float | None, b: float | None) -> float:
            return sign * ((a or 0) - (b or 0))

        own = [
            x for x in clear if min(lead(x.share_a, x.share_b), lead(x.phrase_a, x.phrase_b)) > 0
        ]
        return max(own, key=lambda x: lead(x.share_a, x.share_b), default=None)

    return [leading(1), leading(-1)]


def standing(subject: Subject, percentile: float | None, ordinary: int, is_unsure: bool) -> str:
    """Where a clear gap stands among those of so many ordinary words."""
    word, sides = f"“{subject.keyword}”", " and ".join(subject.sides)
    if percentile is None:
        return (
            f"The sides {sides} use {word} differently, but there are too few ordinary words to "
            "say whether that is unusual."
        )
    if percentile < TYPICAL:
        return (
            f"The sides {sides} use {word} differently, but {int(100 - percentile)}% of "
            "ordinary words divide them at least as much."
        )
    if percentile == 100:
        others = f"any of {count(ordinary)} ordinary words"
    else:
        others = f"{int(percentile)}% of ordinary words do"
    doubt = ", though its interval reaches down to a typical word's gap" * is_unsure
    return f"{word} divides {sides} more than {others}{doubt}."


def caveat(found: Description) -> str:
    """What weakens a clear gap, or else nothing."""
    return _little_data(found) or _one_speaker(found)


def how_they_differ(found: Description) -> str:
    names, clauses = (found.score.side_a, found.score.side_b), list[str]()
    for side, frame, order in zip(names, leading_frames(found), (1, -1), strict=True):
        if frame:
            own, other = map(_percent, (frame.share_a, frame.share_b)[::order])
            name = phrase(frame.label)
            first = f"The {side} side speaks more of {name} ({own} of its mentions against {other})"
            clauses.append(
                f"the {side} side of {name} ({own} against {other})" if clauses else first
            )
    if clauses:
        is_within = (found.mix_share or 0) < MOSTLY_WITHIN
        return ", and ".join(clauses) + ", but most of the gap lies within frames" * is_within + "."
    lists = [f"{', '.join(words[:3])} for {side}" for side, words in found.words.items() if words]
    return f"The most typical words are {', and '.join(lists)}." if lists else ""


def _little_data(found: Description) -> str:
    if min(found.score.units_a or 0, found.score.units_b or 0) < FEW_UNITS:
        return f"This rests on little data: {units(found.score)}."
    if min(found.texts_a, found.texts_b) < FEW_UNITS:
        texts = f"{count(found.texts_a)} and {count(found.texts_b)} different texts"
        return f"This rests on little data: {texts}."
    return ""


def _one_speaker(found: Description) -> str:
    rest = found.without_largest
    if rest is None or (rest.low or 0) > 0:
        return ""
    return f"Without {found.drivers[0].speaker}, there is no clear gap."


def _changed(found: Findings, change: Change) -> str:
    if change.low is None or change.high is None:
        return f"There is too little data on one side of {change.date} to compare."
    size, moved = _size(change, change.low, change.high), _rises(found, change)
    if moved:
        return f"From {change.date} the talk changed: {moved}; {size}."
    return f"From {change.date}, {size}."


def _size(change: Change, low: float, high: float) -> str:
    if low <= 0 <= high:
        return "the size of the gap did not clearly change"
    verb, gaps = "widened" if low > 0 else "narrowed", (change.before, change.after)
    text = f"the gap {verb} from {gaps[0].divergence:z.3f} to {gaps[1].divergence:z.3f}"
    if change.percentile is not None and (change.percentile < TYPICAL) == (low > 0):
        text += f", but those of most ordinary words {verb} as much"
    if (fewest := min(n for gap in gaps for n in (gap.units_a, gap.units_b))) < FEW_UNITS:
        text += f", though one side has only {fewest} units before or after"
    return text


def _rises(found: Findings, change: Change) -> str:
    """For each side, the frame that rose most, of those whose first phrase it has said."""
    said = {(found.score.side_a, x.label) for x in found.frames if x.phrase_a}
    said |= {(found.score.side_b, x.label) for x in found.frames if x.phrase_b}
    rises = dict[str, Move]()
    for move in change.moves:
        if move.after > move.before and (move.side, move.label) in said:
            rises.setdefault(move.side, move)
    return " and ".join(
        f"{phrase(x.label)} rose from {_percent(x.before)} to {_percent(x.after)} for {x.side}"
        for x in rises.values()
    )
