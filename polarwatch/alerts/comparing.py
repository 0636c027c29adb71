"""Which stored mentions a window test compares, given the outages of their sources."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from polarwatch.analysis.spikes import (
    BASELINE_DAYS,
    MEASURES,
    REACH,
    WINDOWS,
    Estimate,
    Talk,
    WindowTest,
    baseline_end,
    window_test,
)
from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection
from polarwatch.storage.outages import MOST_LOST, NEVER, share_lost, touching, unfilled_outages
from polarwatch.storage.settings import stored_study
from polarwatch.storage.spikes import Pair, counted_on, days_with_talk

MOST_LOST_OF_BASELINE = 0.5  # up to this, the rest of its days stand for it well enough

Sources = tuple[str, ...]


class Comparer:
    """Tests a pair's windows that end from `first` to `last`, reading each day when it is needed.

    A side that lacks one of its sources for a while is another mix, and would seem to have moved.
    So a source that was out for much of a test is left out of both its window and its baseline.
    For any other outage, its time is left out on both sides.

    Mentions that a backfill stored after `backfilled_until` are left out too.
    """

    def __init__(
        self,
        db: Connection,
        pair: Pair,
        first: date,
        last: date,
        backfilled_until: datetime = NEVER,
    ) -> None:
        self._db, self._pair, self._backfilled_until = db, pair, backfilled_until
        self._days = days_with_talk(db, pair, first - timedelta(REACH), last)
        since, until = _span(last, (last - first).days + REACH)
        study = stored_study(db)
        sides = [study.sides_in(pair.medium)[name] for name in pair.sides] if study else []
        outages = touching(unfilled_outages(db, pair.medium, since), sides)
        self._outages = [one for one in outages if one.since < until]
        self._sources = sorted({one.source for one in self._outages if one.source})
        self._talk = lru_cache(maxsize=2 * (REACH + 1))(self._read)
        # By the sources left out, and then by the last day. A caller may fill in known ones.
        self.baselines: dict[Sources, dict[date, Estimate | None]] = defaultdict(dict)

    def tests(self, day: date) -> Iterator[WindowTest]:
        """If the other sources are too few for a test, only the times of outages are left out."""
        measure = MEASURES[self._pair.measure]
        for length in WINDOWS:
            for left_out in dict.fromkeys([self._long_out(day, length), ()]):
                talk_on, baselines = self.talk_without(left_out), self.baselines[left_out]
                if test := window_test(measure, day, length, talk_on, baselines):
                    yield replace(test, left_out=left_out)
                    break

    def talk_without(self, left_out: Sources) -> Callable[[date], Talk]:
        silence = Talk.of([])
        return lambda day: self._talk(day, left_out) if day in self._days else silence

    def mentions(self, day: date, left_out: Sources, *, passages: bool = False) -> list[Any]:
        """As `counted_on` gives them."""
        since, until = _span(day, 1)
        outages = [
            one
            for one in self._outages
            if one.source not in left_out and one.since < until and one.until > since
        ]
        return [
            (row, vector)
            for row, vector in counted_on(self._db, self._pair, day, passages=passages)
            if row.source not in left_out
            and not (row.backfilled and row.backfilled > self._backfilled_until)
            and not any(one.since <= row.time < one.until for one in outages)
        ]

    def _read(self, day: date, left_out: Sources) -> Talk:
        return Talk.of(
            (row.series_id == self._pair.series[0], row.unit, row.time.timestamp(), vector)
            for row, vector in self.mentions(day, left_out)
        )

    def _long_out(self, day: date, length: int) -> Sources:
        (since, until), now = _span(day, length), datetime.now(UTC)
        window = since, now if since < now < until else until
        baseline = _span(baseline_end(day, length), BASELINE_DAYS)
        return tuple(
            source
            for source in self._sources
            for outages in [[one for one in self._outages if one.source == source]]
            if share_lost(outages, *window) > MOST_LOST
            or share_lost(outages, *baseline) > MOST_LOST_OF_BASELINE
        )


def _span(last: date, days: int) -> tuple[datetime, datetime]:
    until = Period(Grain.DAY, last).until
    return until - timedelta(days), until
