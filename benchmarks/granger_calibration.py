"""How often the lead-lag verdict is false, and how often it finds a planted lead.

OMP_NUM_THREADS=1 python benchmarks/granger_calibration.py [--pairs 500] [--length 132]

Exits 1 if a figure misses its bound. The bounds on power are meant for the default length.
"""

import argparse
import math
import sys
from datetime import date, timedelta

import numpy as np
from scipy.signal import lfilter

from polarwatch.analysis.granger import LEVEL, lead_lag
from polarwatch.periods import Grain, Period

MOST_FALSE = 0.07
LEAST_POWER = 0.80
PLANTED_LAG = 3
PLANTED_SHARE = 0.2  # of the follower's variance
BURN_IN = 50


def noise(rng, n):
    return rng.normal(size=n)


def autoregressive(rng, n, memory=0.7):
    values = lfilter([1], [1, -memory], noise(rng, n + BURN_IN))[BURN_IN:]
    return values * np.sqrt(1 - memory**2)


def trend(rng, n):
    """A rise of up to six deviations of the noise. The ADF test misses the gentle ones."""
    return noise(rng, n) + np.linspace(0, rng.uniform(0, 6), n)


def seasons(rng, n):
    return noise(rng, n) + np.sin(np.arange(n) * 2 * np.pi / 12 + rng.uniform(0, 2 * np.pi))


def lone_spike(rng, n):
    return noise(rng, n) + 10 * (np.arange(n) == rng.integers(n))


# Each kind of series, and its share of --pairs. The lesser ones keep a run to two minutes.
INDEPENDENT = {
    "white noise": (noise, 1),
    "AR(1), 0.7": (autoregressive, 1),
    "random walks": (lambda rng, n: noise(rng, n).cumsum(), 1),
    "trends": (trend, 1),
    "seasons": (seasons, 0.3),
    "one spike each": (lone_spike, 0.3),
}
LEADERS = {"white noise": (noise, 1), "AR(1), 0.7": (autoregressive, 0.3)}


def planted(rng, n, draw):
    leader = draw(rng, n + PLANTED_LAG)
    follower = np.sqrt(PLANTED_SHARE) * leader[:n] + np.sqrt(1 - PLANTED_SHARE) * noise(rng, n)
    return leader[PLANTED_LAG:], follower


def results_of(pairs, length):
    months = [Period(Grain.MONTH, date(2000, 1, 1))]
    while len(months) < length:
        months.append(Period(Grain.MONTH, months[-1].last + timedelta(1)))
    return [
        lead_lag(
            *(dict(zip(months, values, strict=True)) for values in pair),
            today=date.max,
            names=("leader", "follower"),
        )
        for pair in pairs
    ]


def show(kind, *cells):
    print(f"{kind:16}", *(f"{cell:>11}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=500)
    parser.add_argument("--length", type=int, default=132)
    arguments = parser.parse_args()
    n, rng, passed = arguments.length, np.random.default_rng(0), True

    show("independent", "pairs", "any p<0.05", "Bonferroni", "verdict", "untested")
    for kind, (draw, share) in INDEPENDENT.items():
        pairs = range(math.ceil(share * arguments.pairs))
        results = results_of(((draw(rng, n), draw(rng, n)) for _ in pairs), n)
        raw = np.mean([any(t.p_value < LEVEL for t in r.tests) for r in results])
        plain = np.mean([any(t.p_value * len(r.tests) < LEVEL for t in r.tests) for r in results])
        false = np.mean([bool(r.leads) for r in results])
        untested = np.mean([not r.tests for r in results])
        show(kind, len(pairs), *(f"{rate:.1%}" for rate in (raw, plain, false, untested)))
        passed &= false <= MOST_FALSE

    show("planted leader", "pairs", "found", "at its lag", "reversed")
    for kind, (draw, share) in LEADERS.items():
        pairs = range(math.ceil(share * arguments.pairs))
        results = results_of((planted(rng, n, draw) for _ in pairs), n)
        lags = [{lead.cause: lead.lag for lead in result.leads} for result in results]
        found = np.mean([lag.keys() == {"leader"} for lag in lags])
        exact = np.mean([lag == {"leader": PLANTED_LAG} for lag in lags])
        backwards = np.mean(["follower" in lag for lag in lags])
        show(kind, len(pairs), *(f"{rate:.1%}" for rate in (found, exact, backwards)))
        passed &= found >= LEAST_POWER
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
