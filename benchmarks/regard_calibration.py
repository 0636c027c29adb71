"""How often the regard statistics find a difference between sides that have none.

Spans are synthetic. Each unit has a lean and a harshness of its own, and tends to dwell on a few
targets; both sides draw their units in the same way. Then one side is shifted, to show the power.
"""

import argparse
from collections import Counter

import numpy as np

from polarwatch.analysis.regard import gap, patterns, targets
from polarwatch.analysis.regard_difference import Sample, adjusted_p_values
from polarwatch.analysis.regard_spans import GROUPS, Spans

NAMES = [*GROUPS, *(f"target {number}" for number in range(20))]
SHIFT = 0.2

# For each side: its units, and the mean and spread of the logarithm of their number of spans.
DESIGNS = {
    "4 and 4 shows": [(4, 4, 0.5), (4, 4, 0.5)],
    "30 and 30 shows": [(30, 3, 0.8), (30, 3, 0.8)],
    "8 long and 80 short shows": [(8, 4.5, 0.5), (80, 2, 0.5)],
    "200 and 200 accounts, a few very busy": [(200, 1, 1.6), (200, 1, 1.6)],
}


def side(random, units, size, size_spread, shift=0.0):
    sizes = np.ceil(random.lognormal(size, size_spread, units)).astype(int)
    frequency = 1 / np.arange(1, len(NAMES) + 1)
    records = []
    for unit, count in enumerate(sizes):
        harshness = random.gamma(2, 0.1)
        scores = random.normal(0, 0.15, 3) + harshness * random.normal(size=(count, 3))
        scores[:, 0] += shift
        names = random.choice(NAMES, count, p=random.dirichlet(3 * frequency))
        spans = zip(np.tanh(scores).tolist(), names.tolist(), strict=True)
        records.append((unit, [(0, True, *axes, name) for axes, name in spans]))
    return Spans.gather(records)


def found(p_values):
    return any(p is not None and p <= 0.05 for p in p_values)


def gap_of(*sides):
    return gap(*(Sample.of(one["oppose_advocate"], one["unit"]) for one in sides))


def trial(random, design):
    a, b = (side(random, *shape) for shape in design)
    table, top = patterns(a, b), targets(a, b)
    return {
        "patterns, Fisher": found(adjusted_p_values([row.p_fisher for row in table])),
        "patterns, units": found(row.p_adjusted for row in table),
        "targets, t-test": found(adjusted_p_values([row.p_t_test for row in top])),
        "targets, units": found(row.p_adjusted for row in top),
        "gap": found([gap_of(a, b).p_value]),
        f"gap of {SHIFT} found": found([gap_of(side(random, *design[0], SHIFT), b).p_value]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials, random = parser.parse_args().trials, np.random.default_rng(0)
    for name, design in DESIGNS.items():
        counts = Counter()
        for _ in range(trials):
            counts.update({what: int(hit) for what, hit in trial(random, design).items()})
        print(name, *(f"{what} {n / trials:.1%}" for what, n in counts.items()), sep=" | ")
