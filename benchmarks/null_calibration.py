"""How often one channel, its units split at random in two, is called polarized.

Usage: null_calibration.py DATABASE_URL, of a database that holds the caption corpus.
"""

import sys

import numpy as np

from polarwatch.analysis.polarization import Units, p_value
from polarwatch.periods import Grain, Period
from polarwatch.storage.database import connect
from polarwatch.storage.sums import counted_vectors, days_with_mentions

TRIALS, FEWEST_UNITS, TARGET = 2000, 8, 0.08


def channel_months(db):
    for keyword in ("climate change", "global warming"):
        days = days_with_mentions(db, keyword, "broadcast")
        for month in sorted({Period.containing(Grain.MONTH, day) for day in days}):
            held = days.intersection(month.days)
            rows = [row for day in held for row in counted_vectors(db, keyword, "broadcast", day)]
            for channel in ("cnn", "foxnews"):
                units = Units.gather((unit, 1, v) for side, unit, v in rows if side == channel)
                if len(units) >= FEWEST_UNITS:
                    yield units


with connect(sys.argv[1]) as db:
    months = list(channel_months(db))
random, polarized = np.random.default_rng(0), 0
for trial in range(TRIALS):
    units = months[trial % len(months)]
    halves = np.array_split(random.permutation(len(units)), 2)
    polarized += p_value(*(Units(units.counts[half], units.sums[half]) for half in halves)) <= 0.05
print(
    f"{polarized / TRIALS:.1%} of {TRIALS:,} splits of {len(months)} channel-months, at p <= 0.05"
)
sys.exit(polarized / TRIALS > TARGET)
