"""Scores and rates by period."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.attention import attention_by_period
from polarwatch.analysis.series import Vectors, periods_touching, score_periods
from polarwatch.ingest.repeats import without_repeats
from polarwatch.offline.contents import Contents
from polarwatch.offline.models import Models
from polarwatch.periods import ALWAYS, Grain, Period
from polarwatch.records import InputError, Mention, Passage
from polarwatch.results import Attention, Score, Speech
from polarwatch.study import Study
from polarwatch.subjects import Subject


def attention_in(
    contents: Contents, study: Study, grain: Grain, dates: Period = ALWAYS
) -> list[Attention]:
    rows = []
    for medium, speech in contents.speech.items():
        days = defaultdict[date, dict[str, Speech]](dict)
        days |= {day: said for day, said in speech.items() if day in dates}
        sides, periods = list(study.sides_in(medium)), periods_touching(days, [grain])
        found = attention_by_period(medium, sides, study.watched, periods, days.__getitem__)
        rows += [row for _, row in found]
    return sorted(rows, key=lambda row: (row.keyword, row.medium))


def counted_mentions(
    mentions: Iterable[Mention],
    grain: Grain,
    dates: Period = ALWAYS,
    sample: int | None = None,
    *,
    keep_repeats: bool = False,
) -> list[Mention]:
    """Those within the dates that are not repeats, in the order in which a database gives them.

    With `sample`, a side keeps that many in each period: those with the least fingerprints.
    """
    if sample and grain is Grain.ROLLING:
        raise InputError("--sample cannot be used with rolling periods, which overlap.")

    def stratum(mention: Mention) -> object:
        day = mention.record.time.date()
        return mention.series, dates if grain is Grain.ALL else Period.containing(grain, day)

    counted = mentions if keep_repeats else without_repeats(mentions)
    kept = sorted((one for one in counted if one.record.time.date() in dates), key=_order)
    if sample:
        kept.sort(key=lambda one: (stratum(one), one.fingerprint))
        kept = [one for _, drawn in groupby(kept, stratum) for one in list(drawn)[:sample]]
    return sorted(kept, key=_order)


def score_contents(
    contents: Contents,
    study: Study,
    grain: Grain,
    models: Models,
    dates: Period,
    sample: int | None,
    *,
    raw: bool = False,
) -> list[Score]:
    """The rows of `analyze`."""
    mentions = counted_mentions(contents.mentions, grain, dates, sample, keep_repeats=raw)
    rates = attention_in(contents, study, grain, dates)
    return list(score_mentions(mentions, rates, study, grain, models.embed_each))


def score_mentions(
    mentions: Iterable[Mention],
    rates: Iterable[Attention],
    study: Study,
    grain: Grain,
    embed: Callable[[Sequence[Passage]], Iterable[NDArray[np.float32]]],
) -> Iterator[Score]:
    """From the results of `counted_mentions` and `attention_in`.

    `embed` is called once, and its vectors are read as the periods come to need them.
    """
    ordered, days = sorted(mentions, key=_keyword_in_medium), defaultdict(set)
    for mention in ordered:
        days[_keyword_in_medium(mention)].add(mention.record.time.date())
    by_row = {(Subject.of(row), row.period): row for row in rates}
    embedded = zip(ordered, embed([mention.model_input for mention in ordered]), strict=True)
    for (keyword, medium), own in groupby(embedded, lambda pair: _keyword_in_medium(pair[0])):
        own_days = days[keyword, medium]
        sides, periods = list(study.sides_in(medium)), periods_touching(own_days, [grain])
        for _, score in score_periods(keyword, medium, sides, periods, own_days, _by_day(own)):
            row = by_row.get((Subject.of(score), score.period))
            yield replace(score, rate_a=row.rate_a, rate_b=row.rate_b) if row else score


def _keyword_in_medium(mention: Mention) -> tuple[str, str]:
    return mention.series.keyword, mention.series.medium


def _order(mention: Mention) -> tuple[object, ...]:
    return mention.record.time, mention.fingerprint, mention.record.source, mention.ordinal


def _by_day(embedded: Iterable[tuple[Mention, NDArray[np.float32]]]) -> Callable[[date], Vectors]:
    """For mentions in order of time. Each day can be read once, and only after the days before."""
    days = groupby(embedded, lambda pair: pair[0].record.time.date())

    def vectors_on(day: date) -> Vectors:
        own = next(pairs for found, pairs in days if found == day)
        return [(mention.series.side, mention.record.unit, vector) for mention, vector in own]

    return vectors_on
