"""The plain sentences with which an explanation opens."""

from polarwatch.analysis.change import Change
from polarwatch.analysis.explanation import Findings, Frame
from polarwatch.analysis.frames import Move
from polarwatch.analysis.polarization import MIN_UNITS
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL
from polarwatch.wording import count, units

FEW_UNITS = 10  # a side; the interval's coverage has been measured from this many on
MOSTLY_WITHIN = 0.5  # a mix share below which the frames alone would mislead


def summary(found: Findings, *, is_apart: bool = True) -> list[str]:
    """`is_apart` is false for a gap that fails once the others shown with it are allowed for."""
    score = found.score
    word, a, b = f"“{score.keyword}”", score.side_a, score.side_b
    if score.low is None:
        return [
            f"There is too little data to say whether {a} and {b} use {word} differently.",
            f"They have {count(score.n_a)} and {count(score.n_b, 'mention')}, from "
            f"{score.units_a or 0} and {score.units_b or 0} units (accounts, show-days, pages or "
            f"hours), and each side needs {MIN_UNITS} units.",
        ]
    if not (is_apart := is_apart and score.low > 0):
        allowed = ", once the number of comparisons is allowed for" * (score.low > 0)
        sentences = [f"There is no clear gap in how {a} and {b} use {word}{allowed}."]
    else:
        sentences = [_standing(found, word), _how(found)]
    if found.change:
        sentences.append(_changed(found.change))
    if min(score.units_a or 0, score.units_b or 0) < FEW_UNITS:
        sentences.append(f"This rests on little data: {units(score)}.")
    elif not is_apart:
        sentences.append(f"From {units(score)}, the divergence is under {score.high:.3f}.")
    elif score.separation is not None and not found.change:
        sentences.append(separation_in_words(score.separation))
    return list(filter(None, sentences))


def separation_in_words(separation: float) -> str:
    return (
        "Shown one mention from each side, the model tells which is whose "
        f"{separation:.0%} of the time; a guess would be right half the time."
    )


def phrase(label: str) -> str:
    """A frame's most typical phrase."""
    return f"“{label.split(', ')[0]}”"


def leading_frames(found: Findings) -> list[Frame | None]:
    """For each side, the frame in which its share is clearly and furthest ahead."""
    clear = [
        x for x in found.frames if x.p_adjusted is not None and x.p_adjusted <= SIGNIFICANCE_LEVEL
    ]

    def leading(sign: int) -> Frame | None:
        leads = [(sign * ((x.share_a or 0) - (x.share_b or 0)), x) for x in clear]
        lead, frame = max(leads, key=lambda pair: pair[0], default=(0, None))
        return frame if lead > 0 else None

    return [leading(1), leading(-1)]


def _standing(found: Findings, word: str) -> str:
    sides = f"{found.score.side_a} and {found.score.side_b}"
    if found.percentile is None:
        return (
            f"The sides {sides} use {word} differently, but there are too few ordinary words to "
            "say whether that is unusual."
        )
    if found.percentile < 50:
        return (
            f"The sides {sides} use {word} differently, but {100 - int(found.percentile)}% of "
            "ordinary words divide them at least as much."
        )
    if found.percentile == 100:
        return (
            f"{word} divides {sides} more than any of {count(found.ordinary_words)} ordinary words."
        )
    return f"{word} divides {sides} more than {int(found.percentile)}% of ordinary words do."


def _how(found: Findings) -> str:
    names, clauses = (found.score.side_a, found.score.side_b), list[str]()
    for side, frame, order in zip(names, leading_frames(found), (1, -1), strict=True):
        if frame:
            (own, other), name = (frame.share_a, frame.share_b)[::order], phrase(frame.label)
            first = f"The {side} side speaks more of {name} ({own:.0%} of its mentions against"
            second = f"the {side} side of {name} ({own:.0%} against"
            clauses.append(f"{second if clauses else first} {other:.0%})")
    if clauses:
        is_within = (found.mix_share or 0) < MOSTLY_WITHIN
        return ", and ".join(clauses) + ", but most of the gap lies within frames" * is_within + "."
    lists = [f"{', '.join(words[:3])} for {side}" for side, words in found.words.items() if words]
    return f"The words that set them apart are {', and '.join(lists)}." if lists else ""


def _changed(change: Change) -> str:
    if change.low is None or change.high is None:
        return f"There is too little data on one side of {change.date} to compare."
    span = f"from {change.before.divergence:z.3f} to {change.after.divergence:z.3f}"
    if change.low > 0 or change.high < 0:
        size = f"the gap {'widened' if change.low > 0 else 'narrowed'} {span}"
    else:
        size = "the size of the gap did not clearly change"
    rises = dict[str, Move]()
    for move in change.moves:
        if move.after > move.before:
            rises.setdefault(move.side, move)
    moved = " and ".join(
        f"{phrase(x.label)} rose from {x.before:.0%} to {x.after:.0%} for {x.side}"
        for x in rises.values()
    )
    if not moved:
        return f"From {change.date}, {size}."
    return f"From {change.date} the talk changed: {moved}; {size}."
