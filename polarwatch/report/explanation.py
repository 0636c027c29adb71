"""An explanation as users get it: of the subject that they choose, as text, data or a figure."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from itertools import groupby
from typing import TYPE_CHECKING, Any

from polarwatch.analysis.corpus import Corpus, Use
from polarwatch.analysis.explanation import (
    Findings,
    check_split,
    explain_uses,
    find_subjects,
    read_uses,
)
from polarwatch.analysis.frames import Frames
from polarwatch.analysis.summary import summary
from polarwatch.analysis.words import without_handles
from polarwatch.ingest.tally import say
from polarwatch.periods import Period
from polarwatch.records import InputError, Passage
from polarwatch.report.explanation_text import as_text
from polarwatch.study import Study, keyword_name
from polarwatch.subjects import Subject

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Gradients:
    """The words that a classifier of the sides weighs most, by Integrated Gradients."""

    words: dict[str, list[str]]
    balanced_accuracy: float | None
    reason: str | None  # why there are no words


@dataclass(frozen=True, repr=False)
class Explanation(Findings):
    """How two sides differ on a keyword. `print` it, `plot` it, or read its fields."""

    summary: list[str]
    synthetic: bool
    gradients: Gradients | None

    def __repr__(self) -> str:
        return as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """As `--format json` has it: the score's fields, and then the others."""
        own = asdict(self)
        return {**own.pop("score"), **own}

    def plot(self) -> "Figure":
        from polarwatch.report.figures import frames_chart

        return frames_chart(self, self.synthetic, self.change.date if self.change else None).figure


def watched_keyword(study: Study, keyword: str) -> str:
    """The study's name for a keyword, which may be given by one of its spellings."""
    if name := study.keyword_named(keyword):
        return name
    raise InputError(
        f"The monitor does not watch “{keyword_name(keyword)}”. `polarwatch watch KEYWORD --wait` "
        "adds a keyword, with its history."
    )


def choose_subject(
    corpus: Corpus, keyword: str, dates: Period, medium: str | None, sides: Sequence[str]
) -> Subject:
    """Of those that fit the choice, the one with the most data. The others are named."""
    found = find_subjects(corpus, keyword, dates)
    if not found:
        raise InputError(f"No record on a side has “{keyword}” on these dates.")
    medium, wanted = medium and medium.lower(), {side.strip().lower() for side in sides}
    fitting = [one for one in found if medium in (None, one.medium) and wanted <= set(one.sides)]
    choices = [f"--medium {x.medium} --sides {x.side_a},{x.side_b}" for x in fitting[1:] or found]
    if not fitting:
        raise InputError(f"“{keyword}” has no mentions there. Choose from: {'; '.join(choices)}.")
    if fitting[1:]:
        say(f"“{keyword}” also has mentions for: {'; '.join(choices[:10])}.")
    return fitting[0]


def explain_subject(
    corpus: Corpus,
    subject: Subject,
    dates: Period,
    split: date | None = None,
    sample: int | None = None,
    *,
    gradients: bool = False,
) -> Explanation:
    check_split(corpus, subject, dates, split)  # before the long wait
    uses = read_uses(corpus, subject, dates, sample)
    frames = Frames.find(subject.keyword, uses)
    found = explain_uses(corpus, subject, uses, frames, dates, split, sample)
    return _summarised(
        corpus, found, _gradients(corpus.study, subject, uses) if gradients else None
    )


def explain_all(corpus: Corpus, dates: Period, sample: int | None) -> Iterator[Explanation]:
    """Every keyword, medium and pair of sides. The pairs of a medium share their frames."""
    for keyword in corpus.study.watched:
        subjects = sorted(find_subjects(corpus, keyword, dates), key=lambda one: one.medium)
        for _, group in groupby(subjects, lambda one: one.medium):
            pairs = list(group)
            uses = read_uses(corpus, pairs[0], dates, sample)
            frames = Frames.find(keyword, uses)
            for pair in pairs:
                found = explain_uses(corpus, pair, uses, frames, dates, sample=sample)
                yield _summarised(corpus, found)


def _summarised(corpus: Corpus, found: Findings, gradients: Gradients | None = None) -> Explanation:
    return Explanation(
        **vars(found), summary=summary(found), synthetic=corpus.study.synthetic, gradients=gradients
    )


def _gradients(study: Study, subject: Subject, uses: Sequence[Use]) -> Gradients:
    from polarwatch.inference.attribution.effort import Budget, chosen_effort
    from polarwatch.inference.attribution.sides import explain_sides

    keyword, effort = subject.keyword, chosen_effort()

    def passages(side: str) -> list[tuple[str, Passage]]:
        """Each text once, drawn by fingerprint, and with the keyword in its own spelling."""
        units, drawn, seen = dict[str, str](), [], set[object]()
        for use in sorted((x for x in uses if x.quote.side == side), key=lambda x: x.fingerprint):
            text, start, end = use.quote.text, use.quote.start, use.quote.end
            if seen.isdisjoint([use.fingerprint, text]):
                seen |= {use.fingerprint, text}
                passage = Passage(text[:start] + keyword + text[end:], start, start + len(keyword))
                # Units are numbered, as their names differ between files and a database.
                unit = units.setdefault(use.unit, f"{side} {len(units)}")
                drawn.append((unit, without_handles(passage)))
        return drawn[: effort.sample // 2]

    a, b = map(passages, subject.sides)
    spellings = [keyword, *study.watched[keyword].spellings]
    result = explain_sides(
        a, b, keywords=spellings, effort=effort, budget=Budget(effort.cpu_seconds)
    )
    lists = (result.ranking.words_a, result.ranking.words_b) if result.ranking else ([], [])
    return Gradients(
        {side: [word for word, _ in its] for side, its in zip(subject.sides, lists, strict=True)},
        result.evaluation.balanced_accuracy if result.evaluation else None,
        result.reason,
    )
