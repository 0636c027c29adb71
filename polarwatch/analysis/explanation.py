"""How two sides differ in their use of one keyword."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from polarwatch.analysis import drivers
from polarwatch.analysis.change import Change, Gap, Sides, change, gap
from polarwatch.analysis.corpus import MOST_MENTIONS, Corpus, Use
from polarwatch.analysis.frames import Frames, share
from polarwatch.analysis.regard import RegardGap
from polarwatch.analysis.regard import gap as regard_gap
from polarwatch.analysis.regard_difference import Sample, adjusted_p_values, difference
from polarwatch.analysis.sample import SAMPLE_TEXTS
from polarwatch.analysis.series import periods_touching, score_periods
from polarwatch.analysis.vocabulary import ordinary, percentile
from polarwatch.analysis.words import distinguishing_words
from polarwatch.lexicon import FUNCTION_WORDS
from polarwatch.periods import Grain, Period, halves
from polarwatch.records import InputError
from polarwatch.results import Attention, Quote, Score, Term
from polarwatch.study import Study
from polarwatch.subjects import Subject

FRAME_WORDS = 5
_LONGEST_BY = {Grain.WEEK: 200, Grain.MONTH: 1_500}  # days; a longer history is by year


@dataclass(frozen=True)
class FrameShares:
    period: str
    first_day: date
    n_a: int  # all of the side's mentions in the period
    n_b: int
    share_a: float | None
    share_b: float | None


@dataclass(frozen=True)
class Frame:
    number: int  # from 1
    label: str
    share_a: float | None
    share_b: float | None
    low_a: float | None
    high_a: float | None
    low_b: float | None
    high_b: float | None
    phrase_a: float | None  # the share of all the side's mentions that have the first phrase
    phrase_b: float | None
    p_adjusted: float | None  # of equal shares, by Holm's rule over the frames
    words: dict[str, list[str]]  # that tell the sides apart within the frame
    regard: RegardGap | None
    examples: list[Quote]
    history: list[FrameShares]


@dataclass(frozen=True)
class Description:
    """What a keyword's own mentions show. The monitor stores one for the page."""

    score: Score
    first_day: date
    last_day: date
    texts_a: int  # the mentions, with those that have the same words around them counted once
    texts_b: int
    mix_share: float | None  # None without frames, or without a clear gap
    frames: list[Frame]
    drivers: list[drivers.Driver]  # none without a clear gap
    without_largest: Gap | None
    words: dict[str, list[str]]  # by side
    regard: RegardGap | None  # None if no mention has been scored


@dataclass(frozen=True)
class Findings(Description):
    """With what takes the rest of the corpus: rates, ordinary words, and a change in time."""

    is_sample: bool  # whether a side had more mentions than were read
    attention: Attention
    percentile: float | None
    percentile_low: float | None  # of the interval's lower end
    ordinary_words: int
    change: Change | None


def find_subjects(corpus: Corpus, keyword: str, dates: Period) -> list[Subject]:
    """Each medium and pair of sides that used the keyword, those with the most data first."""
    rows = [
        row
        for medium, days in corpus.spans(dates).items()
        for row in corpus.attention(keyword, medium, days)
    ]
    rows.sort(key=lambda row: sorted([row.mentions_a, row.mentions_b]), reverse=True)
    return list(map(Subject.of, rows))


def check_split(corpus: Corpus, subject: Subject, dates: Period, split: date | None) -> None:
    days = corpus.spans(dates)[subject.medium]
    if split and not days.first < split <= days.last:
        raise InputError(
            f"--split {split} leaves no records on one side of it. They run from {days.first} to "
            f"{days.last}."
        )


def read_uses(corpus: Corpus, subject: Subject, dates: Period, sample: int | None) -> list[Use]:
    """Those of every side of the medium, as all sides share one set of frames."""
    return corpus.uses(subject.keyword, subject.medium, dates, sample or MOST_MENTIONS)


def explain_uses(
    corpus: Corpus,
    subject: Subject,
    uses: Sequence[Use],
    frames: Frames,
    dates: Period,
    split: date | None = None,
    sample: int | None = None,
) -> Findings:
    """`subject` is from `find_subjects`, `uses` from `read_uses`, and `frames` from those."""
    days, medium = corpus.spans(dates)[subject.medium], subject.medium
    a, b = sides = _of_sides(uses, subject)
    attention = next(
        row for row in corpus.attention(subject.keyword, medium, days) if Subject.of(row) == subject
    )
    described = describe(corpus.study, subject, uses, frames, days)
    score = replace(described.score, rate_a=attention.rate_a, rate_b=attention.rate_b)
    texts = min(sample or SAMPLE_TEXTS, SAMPLE_TEXTS)

    def other_terms(period: Period, size: int) -> list[Term]:
        """A keyword is not measured against itself."""
        own = {spelling.casefold() for spelling in _spellings(corpus.study, subject)}
        return [x for x in corpus.vocabulary(medium, period, size) if x.term.casefold() not in own]

    # The ordinary words take minutes, so they are measured only for a score that they can place.
    terms = other_terms(dates, texts) if score.low is not None else []
    changed = None
    if split:
        vocabularies = (other_terms(half, texts // 2 or 1) for half in halves(dates, split))
        changed = change(sides, split, frames, subject.sides, vocabularies)
    return Findings(
        **vars(replace(described, score=score)),
        is_sample=any(
            len(own) == (sample or MOST_MENTIONS) < said
            for own, said in [(a, attention.mentions_a), (b, attention.mentions_b)]
        ),
        attention=attention,
        percentile=percentile(terms, *subject.sides, score.divergence or 0),
        percentile_low=percentile(terms, *subject.sides, score.low or 0),
        ordinary_words=len(ordinary(terms, *subject.sides)),
        change=changed,
    )


def describe(
    study: Study, subject: Subject, uses: Sequence[Use], frames: Frames, days: Period
) -> Description:
    """`days` hold all of `uses`."""
    a, b = sides = _of_sides(uses, subject)
    score, spellings = _score(subject, uses, days), _spellings(study, subject)
    is_apart = (score.low or 0) > 0
    largest = drivers.drivers(a, b) if is_apart else []
    return Description(
        score=score,
        first_day=days.first,
        last_day=days.last,
        texts_a=len({use.fingerprint for use in a}),
        texts_b=len({use.fingerprint for use in b}),
        mix_share=frames.mix_share(a, b) if frames and is_apart else None,
        frames=list(_described(frames, subject, sides, days, spellings)),
        drivers=largest,
        without_largest=gap(*(drivers.without(x, largest[0]) for x in sides)) if largest else None,
        words=_words(subject, sides, spellings),
        regard=_regard(sides),
    )


def _spellings(study: Study, subject: Subject) -> list[str]:
    return [subject.keyword, *study.watched[subject.keyword].spellings]


def _of_sides(uses: Sequence[Use], subject: Subject) -> Sides:
    a, b = ([use for use in uses if use.quote.side == side] for side in subject.sides)
    return a, b


def _score(subject: Subject, uses: Sequence[Use], days: Period) -> Score:
    by_day = defaultdict(list)
    for use in uses:
        by_day[use.quote.time.date()].append((use.quote.side, use.unit, use.vector))
    named = subject.keyword, subject.medium
    scored = score_periods(*named, subject.sides, [days], by_day, by_day.__getitem__)
    return next((score for _, score in scored), Score(*named, days.label, *subject.sides, 0, 0))


def _described(
    frames: Frames, subject: Subject, sides: Sides, days: Period, spellings: list[str]
) -> Iterator[Frame]:
    samples = list(zip(*map(frames.samples, sides), strict=True))
    adjusted = adjusted_p_values([difference(*pair).p_value for pair in samples])
    members = zip(*map(frames.members, sides), strict=True)
    histories = _histories(frames, sides, days)
    phrase_a, phrase_b = map(frames.phrase_shares, sides)
    for at, (own, pair) in enumerate(zip(members, samples, strict=True)):
        a, b = map(share, pair)
        yield Frame(
            *(at + 1, frames.labels[at], a.value, b.value, a.low, a.high, b.low, b.high),
            phrase_a=phrase_a[at],
            phrase_b=phrase_b[at],
            p_adjusted=adjusted[at],
            words=_words(subject, own, spellings, FRAME_WORDS),
            regard=_regard(own, len(frames)),
            examples=[quote for its in own for quote in frames.examples(at, its)],
            history=histories[at],
        )


def _histories(frames: Frames, sides: Sides, days: Period) -> list[list[FrameShares]]:
    """For each frame, its shares in every period."""
    length = (days.last - days.first).days
    grain = next((grain for grain, most in _LONGEST_BY.items() if length <= most), Grain.YEAR)
    counts = defaultdict[Period, np.ndarray](lambda: np.zeros((2, len(frames)), int))
    for side, own in enumerate(sides if frames else ()):
        for use, frame in zip(own, frames.of(own), strict=True):
            counts[Period.containing(grain, use.quote.time.date())][side, frame] += 1

    def shares(period: Period, frame: int) -> FrameShares:
        n_a, n_b = counts[period].sum(1).tolist()
        a, b = counts[period][:, frame].tolist()
        parts = a / n_a if n_a else None, b / n_b if n_b else None
        return FrameShares(period.label, period.first, n_a, n_b, *parts)

    periods = periods_touching(days.days, [grain])
    return [[shares(period, frame) for period in periods] for frame in range(len(frames))]


def _words(
    subject: Subject, sides: Sides, spellings: list[str], top: int = 10
) -> dict[str, list[str]]:
    def by_unit(uses: Sequence[Use]) -> Iterator[str]:
        """Of the mentions with the same words around them, the first counts."""
        texts = defaultdict(list)
        for use in {use.fingerprint: use for use in reversed(uses)}.values():
            texts[use.unit].append(use.quote.text)
        return map(" ".join, texts.values())

    a, b = map(by_unit, sides)
    lists = distinguishing_words(a, b, top=top, leave_out=[*spellings, *FUNCTION_WORDS])
    return {side: [x.word for x in its] for side, its in zip(subject.sides, lists, strict=True)}


def _regard(sides: Sides, families: int = 1) -> RegardGap | None:
    scored = [[use for use in own if use.regard is not None] for own in sides]
    a, b = (
        Sample.of(np.array([use.regard for use in own], float), np.array([x.unit for x in own]))
        for own in scored
    )
    return regard_gap(a, b, families) if any(scored) else None
