from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from polarwatch.streams import pacing
from polarwatch.streams.pacing import Pace, Turns
from polarwatch.streams.topics import Lane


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
        with turns.take(lane):
            pass

    return not wait([pool.submit(take)], timeout=0.3).done


def test_lane_waits_for_those_ahead_of_it_only(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_WAIT_S", 600)
    turns = Turns()
    with ThreadPoolExecutor() as pool:  # which ends only if those that waited get their turn
        with turns.take(Lane.LIVE):
            assert all(waits(turns, lane, pool) for lane in (Lane.REGARD, Lane.BACKFILL))
        with turns.take(Lane.BACKFILL):
            assert waits(turns, Lane.REGARD_BACKFILL, pool)
            with turns.take(Lane.REGARD), turns.take(Lane.LIVE):
                pass


def test_lane_is_not_kept_waiting_for_ever(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_WAIT_S", 0.01)
    turns, served = Turns(), []
    with turns.take(Lane.LIVE), turns.take(Lane.BACKFILL):
        served.append(Lane.BACKFILL)
    assert served
