"""An explanation's sections, as the terminal and the HTML report both show them."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from polarwatch.analysis.change import Change, Comparison, Gap
from polarwatch.analysis.explanation import Frame
from polarwatch.analysis.regard import RegardGap
from polarwatch.analysis.summary import phrase, separation_in_words
from polarwatch.records import printable
from polarwatch.report.numbers import MISSING, fixed, p, p_relation, rounded, signed
from polarwatch.results import Quote, Score
from polarwatch.wording import count, units

if TYPE_CHECKING:
    from polarwatch.report.explanation import Explanation

WIDTH = 100
EXCERPT_REACH = 160  # characters on each side of the keyword


@dataclass(frozen=True)
class Section:
    title: str
    sentences: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # its first row is the header
    quotes: dict[str, list[Quote]] = field(default_factory=dict)  # under their headings


def sections(one: "Explanation") -> Iterator[Section]:
    yield Section("The gap", list(_gap(one)))
    if one.change:
        yield from _change(one.change, one.score)
    yield _frames(one)
    yield _drivers(one)
    yield _words(one)
    yield _regard(one)
    if one.frames:
        yield Section("Passages", quotes={_name(x): x.examples for x in one.frames if x.examples})


def heading(one: "Explanation") -> str:
    score, synthetic = one.score, ", synthetic data" * one.synthetic
    return f"“{score.keyword}” in {score.medium}, {one.first_day} to {one.last_day}{synthetic}"


def as_text(one: "Explanation") -> str:
    return sections_as_text(one.summary, heading(one), sections(one))


def sections_as_text(summary: Sequence[str], top: str, parts: Iterable[Section]) -> str:
    lines = [_filled(" ".join(summary)), "", _filled(top)]
    for section in parts:
        lines += ["", printable(section.title), *(_filled(text, 2) for text in section.sentences)]
        cells = [list(map(_plain, row)) for row in section.table]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        for title, quotes in section.quotes.items():
            firsts = {quote.side: quote for quote in reversed(quotes)}
            lines += [_filled(title, 2), *(quote_text(x, 4) for x in reversed(firsts.values()))]
    return "\n".join(lines)


def quote_text(quote: Quote, indent: int = 0, reach: int | None = EXCERPT_REACH) -> str:
    before, word, after = excerpt(quote, reach)
    names = ", ".join(dict.fromkeys([quote.side, quote.speaker]))  # a source may be its own side
    origin = f"{names}, {quote.time:%Y-%m-%d %H:%M}"
    return _filled(f"{origin}: {before}{word}{after} {quote.url or ''}", indent, 2)


def excerpt(quote: Quote, reach: int | None) -> tuple[str, str, str]:
    """The marked words and those around them. An ellipsis shows where the passage goes on."""
    before, after = quote.text[: quote.start], quote.text[quote.end :]
    if reach and len(before) > reach:
        before = "… " + before[-reach:].partition(" ")[2]
    if reach and len(after) > reach:
        after = after[:reach].rpartition(" ")[0] + " …"
    return before, quote.text[quote.start : quote.end], after


def _plain(text: str) -> str:
    """Without control characters. Emoji keep their joiners, and all spaces become plain ones."""
    return "\N{ZERO WIDTH JOINER}".join(map(printable, " ".join(text.split()).split("\u200d")))


def _filled(text: str, indent: int = 0, hanging: int = 0) -> str:
    first, rest = " " * indent, " " * (indent + hanging)
    return textwrap.fill(
        _plain(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _interval(value: float | None, low: float | None, high: float | None, digits: int = 4) -> str:
    bounds = f" ({fixed(low, digits)} to {fixed(high, digits)})" if low is not None else ""
    return fixed(value, digits) + bounds


def _divergence(gap: Gap | Score) -> str:
    return _interval(gap.divergence, gap.low, gap.high)


def _name(frame: Frame) -> str:
    return f"{frame.number}. {frame.label}"


def _gap(one: "Explanation") -> Iterator[str]:
    score, rates = one.score, one.attention
    if score.unit_kind:
        drawn = "a sample of " * one.is_sample
        yield (
            f"{score.side_a} and {score.side_b} have {drawn}{count(score.n_a)} and "
            f"{count(score.n_b, 'mention')}, from {units(score)}. Brackets hold 95% intervals."
        )
    if score.low is not None:
        yield f"Divergence is {_divergence(score)}, p {p_relation(score.p_value)}."
    if one.percentile is not None:
        yield f"That is above {int(one.percentile)}% of {count(one.ordinary_words)} ordinary words."
    if score.separation is not None:
        meaning = separation_in_words(score.separation)
        yield f"Separation is {score.separation:.2f}." + f" {meaning}" * (
            meaning not in one.summary
        )
    if rates.rate_a is None or rates.rate_b is None:
        yield f"There are no rates: {rates.no_rate}."
    else:
        ratio = f", a ratio of {_interval(rates.ratio, rates.low, rates.high, 2)}"
        yield (
            f"They use it {rounded(rates.rate_a)} and {rounded(rates.rate_b)} times per 10,000 "
            f"words{ratio * (rates.ratio is not None)}."
        )


def _frames(one: "Explanation") -> Section:
    if not one.frames:
        return Section("Frames", ["The mentions are too few, or too alike, to fall into frames."])

    def cell(share: float | None, low: float | None, high: float | None) -> str:
        bounds = f" ({100 * low:.0f}–{100 * high:.0f})" if low is not None and high else ""
        return MISSING if share is None else f"{share:.0%}{bounds}"

    sentences = [
        "A frame is a cluster of mentions, named by its most typical phrases. A share counts the "
        "whole cluster, with or without those phrases."
    ]
    if (mix := one.mix_share) is not None:
        sentences.append(
            f"A different mix of frames makes {mix:.0%} of the gap, and {1 - mix:.0%} lies "
            "within them."
        )
    rows = [
        [
            _name(x),
            cell(x.share_a, x.low_a, x.high_a),
            cell(x.share_b, x.low_b, x.high_b),
            p(x.p_adjusted),
        ]
        for x in one.frames
    ]
    return Section(
        "Frames", sentences, [["frame", one.score.side_a, one.score.side_b, "adjusted p"], *rows]
    )


def _drivers(one: "Explanation") -> Section:
    if (one.score.low or 0) <= 0:
        return Section("Drivers", ["There is no clear gap for a show or account to carry."])
    if not (one.drivers and one.without_largest):
        return Section("Drivers", ["No show or public account can be named as widening the gap."])
    rows = [
        [x.speaker, x.side, count(x.mentions), fixed(x.divergence_without)] for x in one.drivers
    ]
    return Section(
        "Drivers",
        [
            f"Without {one.drivers[0].speaker}, the largest that can be named, divergence is "
            f"{_divergence(one.without_largest)}."
        ],
        [["show or account", "side", "mentions", "divergence without it"], *rows],
    )


def _words(one: "Explanation") -> Section:
    def listed(words: dict[str, list[str]], method: str) -> list[str]:
        return [f"{side}, {method}: {', '.join(its) or 'none'}." for side, its in words.items()]

    sentences = listed(one.words, "by counting")
    if (gradients := one.gradients) and gradients.reason:
        sentences.append(f"Integrated Gradients lists no words: {gradients.reason}.")
    elif gradients:
        sentences += listed(gradients.words, "by Integrated Gradients")
        sentences.append(
            f"Its classifier's balanced accuracy is {gradients.balanced_accuracy:.2f}."
        )
    rows = [
        [
            f"{x.number}. {phrase(x.label)}",
            *(", ".join(its[:3]) or MISSING for its in x.words.values()),
        ]
        for x in one.frames
        if any(x.words.values())
    ]
    table = [["within the frame", *one.words], *rows] if rows else []
    return Section("Words that tell the sides apart", sentences, table)


def _regard(one: "Explanation") -> Section:
    if not one.regard:
        return Section("Regard", ["No mention has been scored for regard."])

    def row(name: str, regard: RegardGap) -> list[str]:
        means = signed(regard.regard_a), signed(regard.regard_b)
        return [
            name,
            *means,
            _interval(regard.gap, regard.low, regard.high, 2),
            p(regard.p_adjusted),
        ]

    score, scored = one.score, one.regard.n_a + one.regard.n_b
    sentences = [
        f"A model's reading of each side's stand on “{score.keyword}”, from −1 (opposes) to +1 "
        "(advocates). Read the passages before you quote it."
    ]
    if scored < score.n_a + score.n_b:
        sentences.append(f"Only {count(scored)} of the mentions have been scored so far.")
    rows = [row(f"{x.number}. {phrase(x.label)}", x.regard) for x in one.frames if x.regard]
    header = ["", score.side_a, score.side_b, "gap", "adjusted p"]
    return Section("Regard", sentences, [header, row("all mentions", one.regard), *rows])


def _change(change: Change, score: Score) -> Iterator[Section]:
    def row(name: str, one: Comparison) -> list[str]:
        difference = _interval(one.difference, one.low, one.high)
        return [name, _divergence(one.before), _divergence(one.after), difference]

    before, after, same = change.before, change.after, change.same_units
    sentences = [
        f"Before it there are {count(before.n_a)} and {count(before.n_b, 'mention')}, and from it "
        f"on {count(after.n_a)} and {count(after.n_b)}."
    ]
    if same.before.n_a or same.before.n_b:
        sentences.append(
            f"The shows and accounts that are present in both have {count(same.before.n_a)} and "
            f"{count(same.before.n_b)} before, and {count(same.after.n_a)} and "
            f"{count(same.after.n_b)} after."
        )
    else:
        sentences.append("No show or account is present in both.")
    if change.percentile is None:
        sentences.append("There is too little data to compare the change with ordinary words'.")
    else:
        sentences.append(
            f"The median change of {count(change.ordinary_words)} ordinary words is "
            f"{fixed(change.ordinary_difference, sign='+')}, and that of “{score.keyword}” is "
            f"above {int(change.percentile)}% of theirs."
        )
    header = ["divergence", "before", "after", "change"]
    yield Section(
        f"Before and after {change.date}",
        sentences,
        [header, row("all", change), row("in both", same)],
    )
    moves = [
        [phrase(x.label), x.side, f"{x.before:.0%}", f"{x.after:.0%}",
         _interval(100 * (x.after - x.before), 100 * x.low, 100 * x.high, 0), p(x.p_adjusted)]
        for x in change.moves
    ]  # fmt: skip
    header = ["frame", "side", "before", "after", "change, in points", "adjusted p"]
    none = [] if moves else ["No frame's share clearly changed."]
    yield Section("Frames that moved", none, [header, *moves] if moves else [])
