from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest

from polarwatch.streams.agents import scheduler as scheduling
from polarwatch.streams.agents.scheduler import BatchSizer, CpuScheduler
from polarwatch.streams.kafka.topics import Lane


@pytest.mark.parametrize(("each_s", "fitting"), [(0.0001, 19_500), (0.03, 65), (5, 1)])
@pytest.mark.parametrize("start", [1, 100_000])
def test_batch_size_settles_on_what_fits_its_time_beside_the_fixed_cost(each_s, fitting, start):
    sizer = BatchSizer(seconds=2, size=start)
    for _ in range(10):
        sizer.learn(sizer.size, 0.05 + sizer.size * each_s)
    assert sizer.size == pytest.approx(fitting, rel=0.02)
    sizer.learn(1, 0.05 + each_s)  # a quiet spell
    assert sizer.size == pytest.approx(fitting, rel=0.02)


def waits(scheduler, lane, pool):
    def take():
        with scheduler.take(lane, 600):
            pass

    return not wait([pool.submit(take)], timeout=0.3).done


def test_lane_waits_for_those_ahead_of_it_only():
    scheduler = CpuScheduler()
    with ThreadPoolExecutor() as pool:  # which ends only if those that waited get to run
        with scheduler.take(Lane.LIVE, 600):
            assert all(waits(scheduler, lane, pool) for lane in (Lane.REGARD, Lane.BACKFILL))
        with scheduler.take(Lane.BACKFILL, 600):
            assert waits(scheduler, Lane.REGARD_BACKFILL, pool)
            with scheduler.take(Lane.REGARD, 600), scheduler.take(Lane.LIVE, 600):
                pass


def test_lane_is_not_kept_waiting_for_ever(monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_WAIT_S", 0.01)
    scheduler = CpuScheduler()
    with scheduler.take(Lane.LIVE, 0):
        assert scheduler.map(Lane.BACKFILL, lambda part: [-one for one in part], [1, 2]) == [-1, -2]


def test_slice_has_an_item_for_each_core():
    assert CpuScheduler(3).map(Lane.REGARD, lambda part: [len(part)] * len(part), "abc") == [3] * 3


def test_time_slices_are_short_only_while_a_lane_ahead_is_busy(monkeypatch):
    clock = SimpleNamespace(now=0)
    clock.monotonic = clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(scheduling, "time", clock)
    scheduler = CpuScheduler()

    def longest_slice(lane, count):
        def work(part):
            clock.now += len(part) / 64
            return [len(part) / 64] * len(part)

        return max(scheduler.map(lane, work, range(count)))

    assert longest_slice(Lane.BACKFILL, 500) == scheduling.LONG_SLICE_S
    assert longest_slice(Lane.LIVE, 500) == scheduling.LONG_SLICE_S
    assert longest_slice(Lane.BACKFILL, 100) == scheduling.SHORT_SLICE_S
    assert 0 < longest_slice(Lane.REGARD, 50) <= scheduling.REGARD_SLICE_S
    clock.now += scheduling.RECENT_S
    assert longest_slice(Lane.BACKFILL, 500) == scheduling.LONG_SLICE_S
