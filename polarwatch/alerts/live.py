"""Tells a live spike from one that a half-loaded backfill has made."""

from datetime import date, datetime, timedelta

from polarwatch.alerts.comparing import Comparer
from polarwatch.alerts.history import stored_tests
from polarwatch.analysis.spikes import BASELINE_DAYS, baseline_end
from polarwatch.storage.database import Connection
from polarwatch.storage.spikes import Pair, is_being_backfilled

MOVED_ON = timedelta(minutes=1)  # many batches: a backfill has by then gone on to other records


def stands_without_backfill(db: Connection, pair: Pair, day: date, began: datetime) -> bool:
    """Whether a strong window of a day is still strong without the backfill that `began`.

    The baseline may rest on that backfill once it has moved on from those days. Otherwise a new
    monitor would have no baseline until the whole of its archive was loaded.
    """
    comparer = Comparer(db, pair, day, day, backfilled_until=began)
    strong = [
        test for test in stored_tests(db, pair, day) if test.day == day and test.strength >= 1
    ]
    for test in strong:
        end = baseline_end(day, test.window_days)
        first = end - timedelta(BASELINE_DAYS - 1)
        if not is_being_backfilled(db, pair, first, end, began, MOVED_ON):
            comparer.baselines[test.left_out][end] = test.baseline
    lengths = {test.window_days for test in strong}
    return any(test.strength >= 1 and test.window_days in lengths for test in comparer.tests(day))
