"""Scores and rates by period."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.attention import attention_by_period
from polarwatch.analysis.series import Vectors, periods_touching, score_periods
from polarwatch.inference.encoder import Embed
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
    keep_vectors: bool = False,
) -> list[Score]:
    """The rows of `analyze`."""
    mentions = counted_mentions(contents.mentions, grain, dates, sample, keep_repeats=raw)
    rates, done = attention_in(contents, study, grain, dates), 0
    if keep_vectors:
        return list(score_mentions(mentions, rates, study, grain, models.embed))
    with models.progress("Embedding") as show:

        def embed(passages: Sequence[Passage]) -> NDArray[np.float32]:
            nonlocal done
            show(done, len(mentions))
            done += len(passages)
            return models.encoder.embed(passages)

        return list(score_mentions(mentions, rates, study, grain, embed))


def score_mentions(
    mentions: Iterable[Mention],
    rates: Iterable[Attention],
    study: Study,
    grain: Grain,
    embed: Embed,
) -> Iterator[Score]:
    """From the results of `counted_mentions` and `attention_in`."""
    groups = defaultdict(list)
    for mention in mentions:
        groups[mention.series.keyword, mention.series.medium].append(mention)
    by_row = {(Subject.of(row), row.period): row for row in rates}
    for (keyword, medium), group in sorted(groups.items()):
        days = {mention.record.time.date() for mention in group}
        sides, periods = list(study.sides_in(medium)), periods_touching(days, [grain])
        for _, score in score_periods(keyword, medium, sides, periods, days, _by_day(group, embed)):
            row = by_row.get((Subject.of(score), score.period))
            yield replace(score, rate_a=row.rate_a, rate_b=row.rate_b) if row else score


def _order(mention: Mention) -> tuple[object, ...]:
    return mention.record.time, mention.fingerprint, mention.record.source, mention.ordinal


def _by_day(mentions: Iterable[Mention], embed: Embed) -> Callable[[date], Vectors]:
    """Embed a month at a time: enough to fill batches, without holding every vector."""
    months = defaultdict(list)
    for mention in mentions:
        months[mention.record.time.date().replace(day=1)].append(mention)

    @lru_cache(maxsize=1)
    def month_of(first: date) -> dict[date, list[tuple[str, str, NDArray[np.float32]]]]:
        days = defaultdict(list)
        vectors = embed([mention.model_input for mention in months[first]])
        for mention, vector in zip(months[first], vectors, strict=True):
            record = mention.record
            days[record.time.date()].append((mention.series.side, record.unit, vector))
        return days

    return lambda day: month_of(day.replace(day=1))[day]
