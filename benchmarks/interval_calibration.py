"""How often the interval covers the true divergence, and contradicts the test, on real units.

OMP_NUM_THREADS=1 python benchmarks/interval_calibration.py CORPUS KEYWORD [--sides A B]

Units are drawn with replacement from each side's real ones, so the truth is known: half the squared
distance between the means of all their mentions. Exits 1 if a figure misses its bound.
"""

import sys

import numpy as np
from real_mentions import argument_parser, read_mentions

from polarwatch.analysis.polarization import Units, interval, p_value, permuted_divergences
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL

SIZES = 10, 30, 100  # units a side
COVERAGE = 0.93, 0.97
MOST_CONTRADICTED = 0.02


def trial(rng, sides, size):
    """The interval's ends, and the p-value."""
    drawn = [(side, rng.integers(len(side), size=size)) for side in sides]
    a, b = (Units(side.counts[rows], side.sums[rows]) for side, rows in drawn)
    permuted = permuted_divergences(a, b)
    return *interval(a, b, permuted), p_value(a, b, permuted)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="for each row")
    options = parser.parse_args()
    rng, mentions, passed = np.random.default_rng(options.seed), read_mentions(options), True
    sides = {
        name: Units.gather((unit, 1, vector) for on_a, unit, _, vector in mentions if on_a == first)
        for name, first in zip(options.sides, (True, False), strict=True)
    }
    print(", ".join(f"{name}: {len(side):,} units" for name, side in sides.items()))
    print(f"{'':24}   truth  units  covers  too high  too low  p ≤ 0.05  contradicts")
    first, second = sides
    for names in (first, second), (first, first), (second, second):
        pair = [sides[name] for name in names]
        truth = np.square(np.subtract(*(side.total / side.counts.sum() for side in pair))).sum() / 2
        for size in SIZES:
            low, high, p = np.array([trial(rng, pair, size) for _ in range(options.trials)]).T
            above, below, rejects = low > truth, high < truth, p <= SIGNIFICANCE_LEVEL
            covers, contradicts = 1 - np.mean(above | below), np.mean(rejects != (low > 0))
            print(
                f"{', '.join(names):24}{truth:8.4f}{size:7}{covers:8.1%}{above.mean():10.1%}"
                f"{below.mean():9.1%}{rejects.mean():10.1%}{contradicts:13.1%}",
                flush=True,
            )
            passed &= COVERAGE[0] <= covers <= COVERAGE[1] and contradicts < MOST_CONTRADICTED
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
