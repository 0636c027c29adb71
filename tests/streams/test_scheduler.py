from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest

from polarwatch.streams.agents import scheduler as pacing
from polarwatch.streams.agents.scheduler import CpuScheduler, Pace
from polarwatch.streams.kafka.topics import Lane


@pytest.mark.parametrize(("each_s", "fitting"), [(0.0001, 19_500), (0.03, 65), (5, 1)])
@pytest.mark.parametrize("start", [1, 100_000])
def test_pace_settles_on_what_fits_its_time_beside_the_fixed_cost(each_s, fitting, start):
    pace = Pace(seconds=2, size=start)
    for _ in range(10):
        pace.learn(pace.size, 0.05 + pace.size * each_s)
    assert pace.size == pytest.approx(fitting, rel=0.02)
    pace.learn(1, 0.05 + each_s)  # a quiet spell
    assert pace.size == pytest.approx(fitting, rel=0.02)


def waits(turns, lane, pool):
    def take():
        with turns.take(lane, 600):
            pass

    return not wait([pool.submit(take)], timeout=0.3).done


def test_lane_waits_for_those_ahead_of_it_only():
    turns = CpuScheduler()
    with ThreadPoolExecutor() as pool:  # which ends only if those that waited get their turn
        with turns.take(Lane.LIVE, 600):
            assert all(waits(turns, lane, pool) for lane in (Lane.REGARD, Lane.BACKFILL))
        with turns.take(Lane.BACKFILL, 600):
            assert waits(turns, Lane.REGARD_BACKFILL, pool)
            with turns.take(Lane.REGARD, 600), turns.take(Lane.LIVE, 600):
                pass


def test_lane_is_not_kept_waiting_for_ever(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_WAIT_S", 0.01)
    turns = CpuScheduler()
    with turns.take(Lane.LIVE, 0):
        assert turns.map(Lane.BACKFILL, lambda part: [-one for one in part], [1, 2]) == [-1, -2]


def test_turns_are_short_only_while_a_lane_ahead_is_busy(monkeypatch):
    clock = SimpleNamespace(now=0)
    clock.monotonic = clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(pacing, "time", clock)
    turns = CpuScheduler()

    def longest_turn(lane, count):
        def work(part):
            clock.now += len(part) / 64
            return [len(part) / 64] * len(part)

        return max(turns.map(lane, work, range(count)))

    assert longest_turn(Lane.BACKFILL, 500) == pacing.LONG_TURN_S
    assert longest_turn(Lane.LIVE, 500) == pacing.LONG_TURN_S
    assert longest_turn(Lane.BACKFILL, 100) == pacing.SHORT_TURN_S
    clock.now += pacing.LATELY_S
    assert longest_turn(Lane.BACKFILL, 500) == pacing.LONG_TURN_S
