"""How often a spike alert is false, and how often a planted change is caught, on real captions.

OMP_NUM_THREADS=1 python benchmarks/spike_calibration.py DATABASE_URL [--seed 0]

It only reads the database, whose units must be shows. Exits 1 if a figure misses its bound.
"""

import argparse
import sys
from collections import Counter, defaultdict, namedtuple
from dataclasses import astuple, replace
from datetime import timedelta
from itertools import groupby, islice, pairwise

import numpy as np

from polarwatch.alerts.spikes import episodes
from polarwatch.analysis import spikes
from polarwatch.analysis.spikes import DIVERGENCE, REGARD, Estimate, UnitSums, window_days
from polarwatch.storage.database import connect

MOST_FALSE = 1  # alerts per 365 tested days
LEAST_POWER = 0.85
SHIFT = 0.02  # of divergence
STEADY = np.array([0, 0.005, 0.02])  # divergences between the sides that never change
SILENCE = UnitSums.of([])

Day = namedtuple("Day", "day strength window_days", defaults=[1])  # so no echo is forgiven


class Corpus:
    """One keyword's counted mentions, and each day's units, whose sides are yet to be dealt."""

    def __init__(self, db, keyword):
        rows = db.execute(
            "SELECT side, unit, time, vector FROM mentions JOIN series ON id = series_id "
            "WHERE current AND (keyword, medium) = (%s, 'broadcast') AND NOT repeat ORDER BY time",
            [keyword],
            binary=True,
        ).fetchall()
        self.mentions = {
            day: [
                (r.side == rows[0].side, r.unit, r.time.timestamp(), np.frombuffer(r.vector, "<f4"))
                for r in of_day
            ]
            for day, of_day in groupby(rows, lambda row: row.time.date())
        }
        self.vectors = np.array([m[3] for day in self.mentions.values() for m in day])
        self.talk = {day: UnitSums.of(mentions) for day, mentions in self.mentions.items()}
        self.sides = np.concatenate([talk.on_a for talk in self.talk.values()])
        self.days = window_days(max(self.talk), (max(self.talk) - min(self.talk)).days + 1)

    def deal(self, rng):
        """Each day's sides, after shuffling all units between them."""
        ends = np.cumsum([0] + [len(talk.on_a) for talk in self.talk.values()]).tolist()
        sides = rng.permutation(self.sides)
        return {day: sides[a:b] for day, (a, b) in zip(self.talk, pairwise(ends), strict=True)}

    def direction(self, rng):
        """A way in which real mentions differ. Noise along it is far above a random direction's."""
        one, other = self.vectors[rng.choice(len(self.vectors), 2, replace=False)]
        return unit_length((one - other).astype(float))


def unit_length(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


# False alerts. Every deal is tested after every record, which is affordable only from the units'
# inner products and for all deals at once. `check_against_the_product` keeps the two in step.


def from_products(a, b, counts, gram, along, regard):
    """An Estimate of arrays (scenarios, deals): a divergence for each of STEADY, then regard.

    `a` and `b` (deals, units) are 1 where a unit is on that side. `along` (deals, units) is each
    unit's sum along the direction in which its deal's side a is shifted.
    """

    def total(side, values):
        return np.vecdot(side, values)[..., None]

    def jackknife(side, without_each):
        units = total(side, side)
        without_each = np.where(side, without_each, 0)  # to leave out any other unit may give 0/0
        mean = total(side, without_each) / units
        return (units - 1) / units * total(side, (without_each - mean) ** 2)

    weights = np.ones_like(a)
    if counts.max() > spikes.OUTLIER_RATIO:
        for side in (a, b):
            for of_deal, units in zip(weights, side > 0, strict=True):
                of_deal[units] = spikes.unit_weights(counts[units])
    counts, along, regard = weights * counts, weights * along, weights * regard

    def products_with(side):
        return weights * ((weights * side) @ gram)

    step, shifted = np.sqrt(2 * STEADY)[:, None, None], a * counts
    n_a, n_b, own_a = total(a, counts), total(b, counts), a > 0
    along = along + step * shifted / 2
    with_a = products_with(a) + step * (shifted * total(a, along) + n_a * along)
    with_b = products_with(b) + step * shifted * total(b, along)
    squares = weights**2 * gram.diagonal() + 2 * step * shifted * along
    across = total(a, with_b)

    def of_own(for_a, for_b):
        return np.where(own_a, for_a, for_b)

    apart = of_own(with_a, with_b) - squares  # with the other units of its side
    pairs = counts * (of_own(n_a, n_b) - counts)
    sum_a, sum_b, pairs_a, pairs_b = (total(s, v) for v in (apart, pairs) for s in (a, b))
    left = of_own(n_a, n_b) - counts
    value = (sum_a / pairs_a + sum_b / pairs_b) / 2 - across / n_a / n_b
    without = (
        (of_own(sum_a, sum_b) - 2 * apart) / (of_own(pairs_a, pairs_b) - 2 * pairs)
        + of_own(sum_b / pairs_b, sum_a / pairs_a)
    ) / 2 - (across - of_own(with_b, with_a)) / (left * of_own(n_b, n_a))
    gap = total(a, regard) / n_a - total(b, regard) / n_b
    mean_without = (of_own(total(a, regard), total(b, regard)) - regard) / left
    without = np.concatenate([without, mean_without[None]])
    variance = jackknife(a, without) + jackknife(b, without)
    return Estimate(
        np.concatenate([value, gap[None]])[..., 0], variance[..., 0], a.sum(1), b.sum(1)
    )


def every_test(corpus, deals, directions, regard_of):
    """Yield (day, window length, whether the day is over, window, baseline) for all deals."""
    whole = UnitSums.join(corpus.talk.values())
    number = {unit: n for n, unit in enumerate(whole.units)}
    on_a = np.array([np.concatenate(list(deal.values())) for deal in deals], float)
    counts, sums, along, regard = map(np.zeros_like, (whole.counts, whole.sums, on_a, whole.counts))
    starts = np.cumsum([0] + [len(corpus.talk.get(day, SILENCE).on_a) for day in corpus.days])
    gram, first, baselines = np.zeros((0, 0)), 0, {}  # of the units from `first` on

    def estimate(since, until, baseline=None):
        rows, block = slice(since, until), slice(since - first, until - first)
        a = on_a[:, rows]
        kept = spikes.both_sides_active(a > 0, whole.times[rows], baseline) if baseline else 1
        parts = counts[rows], gram[block, block], along[:, rows], regard[rows]
        return from_products(a * kept, (1 - a) * kept, *parts)

    def tests(index, until, over):
        for length in spikes.WINDOWS:
            since, baseline = starts[max(0, index + 1 - length)], baselines.get(index - length)
            if baseline and until - since >= 2 * spikes.LEAST_UNITS:
                shares = Estimate(0, 0, baseline.units_a[:, None], baseline.units_b[:, None])
                yield corpus.days[index], length, over, estimate(since, until, shares), baseline

    for index, day in enumerate(corpus.days):
        since, until = starts[max(0, index + 1 - spikes.BASELINE_DAYS)], starts[index]
        gram = np.pad(gram[since - first :, since - first :], (0, starts[index + 1] - until))
        first = since
        for _, together in groupby(corpus.mentions.get(day, []), lambda mention: mention[2]):
            yield from tests(index, until, False)
            for _, unit, _, vector in together:
                n = number[unit]
                until = max(until, n + 1)
                counts[n], sums[n] = counts[n] + 1, sums[n] + vector
                along[:, n], regard[n] = directions @ sums[n], regard[n] + regard_of(vector)
                products = sums[first:until] @ sums[n]
                gram[n - first, : until - first] = gram[: until - first, n - first] = products
        yield from tests(index, until, True)
        enough = until - since >= 2 * spikes.LEAST_UNITS
        if enough and np.ptp(whole.times[since:until]) >= spikes.LEAST_BASELINE_S:
            baselines[index] = estimate(since, until)


def null_tests(corpus, rng, count):
    """Each test's day, whether that was over, and its window and baseline, all in arrays."""
    deals = [corpus.deal(rng) for _ in range(count)]
    directions = np.array([corpus.direction(rng) for _ in deals])
    # Stands in for regard: a score in (-1, 1) with the likeness that real mentions of a unit have.
    way = corpus.direction(rng)
    centre, scale = (corpus.vectors @ way).mean(), 2 * (corpus.vectors @ way).std()

    def regard_of(vector):
        return np.tanh((vector @ way - centre) / scale)

    with np.errstate(all="ignore"):  # in deals that leave a side too few units
        tests = list(every_test(corpus, deals, directions, regard_of))
    check_against_the_product(corpus, deals[0], directions[0], regard_of, tests)
    days, _, over, *estimates = zip(*tests, strict=True)
    stacked = (
        Estimate(
            np.array([one.value for one in each]).swapaxes(0, 1),
            np.array([one.variance for one in each]).swapaxes(0, 1),
            np.array([one.units_a for one in each]),
            np.array([one.units_b for one in each]),
        )
        for each in estimates
    )
    return np.array(days), np.array(over), *stacked


def check_against_the_product(corpus, deal, direction, regard_of, tests):
    def shifted(day):
        talk = replace(corpus.talk[day], on_a=deal[day]) if day in deal else SILENCE
        return shift(talk, np.sqrt(2 * STEADY[-1]) * direction)

    def of_regard(day):
        scores = [(*m[:3], [regard_of(m[3])]) for m in corpus.mentions.get(day, [])]
        return replace(UnitSums.of(scores), on_a=deal[day]) if scores else SILENCE

    fast = {(day, length): estimates for day, length, over, *estimates in tests if over}
    for day in corpus.days[:: len(corpus.days) // 20 + 1]:
        for scenario, measure, sums_on in ((-2, DIVERGENCE, shifted), (-1, REGARD, of_regard)):
            for test in spikes.window_tests(measure, day, sums_on, {}):
                quick = fast[day, test.window_days]
                for own, other in zip((test.window, test.baseline), quick, strict=True):
                    figures = other.value[scenario, 0], other.variance[scenario, 0]
                    expected = (*figures, other.units_a[0], other.units_b[0])
                    np.testing.assert_allclose(astuple(own), expected, rtol=1e-6, atol=1e-12)


def false_alerts(days, over, window, baseline):
    """The alerts in each scenario, and the tested days, of all deals together."""
    units = [window.units_a, window.units_b, baseline.units_a, baseline.units_b]
    valid = np.min(units, axis=0) >= spikes.LEAST_UNITS
    each_day, starts = np.unique(days, return_index=True)
    alerts = []
    for scenario, measure in enumerate([DIVERGENCE] * len(STEADY) + [REGARD]):
        pair = (
            replace(one, value=one.value[scenario], variance=one.variance[scenario])
            for one in (window, baseline)
        )
        strength = np.where(valid, measure.strength(*pair), 0)
        # Any test of a day can open an alert, and its last ones can keep it open.
        counted = np.maximum.reduceat(strength * (over[:, None] | (strength >= 1)), starts)
        held = ([Day(d, s) for d, s in zip(each_day, deal, strict=True)] for deal in counted.T)
        alerts.append(sum(bool(one.strong_days) for deal in held for one in episodes(deal)))
    return alerts, int(np.maximum.reduceat(valid, starts).sum())


# Planted changes. These run the product's own tests, at the end of each day that was changed.


def shift(talk, by, *, both=False):
    moving = talk.counts * (talk.on_a | both)
    return replace(talk, sums=talk.sums + np.outer(moving, by)) if len(moving) else talk


def week_of_changes(corpus, rng, sums_on, week):
    """By name, what each day of the week becomes."""
    step, news = np.sqrt(2 * SHIFT), 2 * np.sqrt(2 * SHIFT) * corpus.direction(rng)
    ways = corpus.direction(rng), unit_length(rng.normal(size=len(news)))
    rant = unit_length(corpus.vectors[rng.integers(len(corpus.vectors))] + news)

    def in_order(*talks):
        talk = UnitSums.join(talks)
        return UnitSums(*(column[np.argsort(talk.times)] for column in vars(talk).values()))

    def more(day):
        later = [(sums_on(day + timedelta(ahead)), ahead * 86400) for ahead in (0, 7, 14)]
        return in_order(*(replace(talk, times=talk.times - back) for talk, back in later))

    def varied(talk):
        if not len(talk.counts):
            return talk
        noise = np.array([corpus.direction(rng) for _ in talk.counts])
        sums = unit_length(unit_length(talk.sums) + noise / 2)
        return replace(talk, sums=sums * np.linalg.norm(talk.sums, axis=1, keepdims=True))

    def loud(talk):
        posts = [(True, "loud", time, rant) for time in talk.times[:1]] * 100
        return in_order(talk, UnitSums.of(posts))

    return {
        "no change": {},
        "shift": {day: shift(sums_on(day), step * ways[0]) for day in week},
        "shift at random": {day: shift(sums_on(day), step * ways[1]) for day in week},
        "three times the volume": {day: more(day) for day in week},
        "more varied talk": {day: varied(sums_on(day)) for day in week},
        "one loud account": {day: loud(sums_on(day)) for day in week},
        "dead feed, new story": {
            day: shift(sums_on(day).only(sums_on(day).on_a), news) for day in week[3:]
        },
    }


def planted(corpus, rng, trials):
    """Yield each change's name and its tests, in `trials` weeks that have enough units.

    Then come a quarter as many months that have enough, though their last week has too few.
    """
    for length, count in ((7, trials), (30, trials // 4)):
        for span, dealt in islice(testable(corpus, rng, length), count):
            if length == 7:
                changes = week_of_changes(corpus, rng, dealt.__getitem__, span)
            else:
                by = np.sqrt(2 * SHIFT) * corpus.direction(rng)
                changes = {"shift of a thin month": {day: shift(dealt[day], by) for day in span}}
            unchanged = {}
            for name, changed in changes.items():
                yield name, tests_over(span, dealt | changed, unchanged)


def tests_over(span, talk, unchanged):
    """The last day first, as it is the likeliest to end the search for a strong one."""
    known = dict(unchanged)
    for day in reversed(span):
        yield from spikes.window_tests(DIVERGENCE, day, talk.__getitem__, known)
        unchanged |= {end: baseline for end, baseline in known.items() if end < span[0]}


def testable(corpus, rng, length):
    """Spans in random order, each with a deal of its own, whose shortest tested window they are."""
    for last in rng.permutation(corpus.days):
        deal, dealt = corpus.deal(rng), defaultdict(lambda: SILENCE)
        for day in deal.keys() & window_days(last + timedelta(14), spikes.REACH + 45):
            dealt[day] = replace(corpus.talk[day], on_a=deal[day])

        def enough(end, days, dealt=dealt):
            sides = np.concatenate([dealt[day].on_a for day in window_days(end, days)])
            return min(sides.sum(), (~sides).sum()) >= spikes.LEAST_UNITS

        has_baseline = enough(spikes.baseline_end(last, length), spikes.BASELINE_DAYS)
        if has_baseline and enough(last, length) and (length == 7 or not enough(last, 7)):
            yield window_days(last, length), dealt


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("database")
    parser.add_argument("--keyword", action="append")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deals", type=int, default=6)
    parser.add_argument("--trials", type=int, default=60, help="for each keyword")
    options = parser.parse_args()
    rng, passed, strong, tried = np.random.default_rng(options.seed), True, Counter(), Counter()
    scenarios = [f"divergence steady at {size}" for size in STEADY] + ["regard gap"]
    for keyword in options.keyword or ["climate change", "global warming"]:
        with connect(options.database) as db:
            corpus = Corpus(db, keyword)
        alerts, days = false_alerts(*null_tests(corpus, rng, options.deals))
        print(f"{keyword}: false alerts in {days:,} tested days, and per 365", flush=True)
        for scenario, count in zip(scenarios, alerts, strict=True):
            print(f"  {scenario:30}{count:5}{365 * count / days:7.2f}")
        passed &= 365 * (max(alerts[:-1]) + alerts[-1]) / days <= MOST_FALSE
        for name, tests in planted(corpus, rng, options.trials):
            raised = any(test.strength >= 1 for test in tests)
            if name == "no change":  # it comes first, and its alert is no harmless change's doing
                anyway = raised
            elif not name.startswith("shift"):
                raised &= not anyway
            tried[name] += 1
            strong[name] += raised
    print("Planted changes that raised an alert")
    for name, count in tried.items():
        print(f"  {name:30}{strong[name]:5} of {count:4}{strong[name] / count:7.1%}")
        if name.startswith("shift"):
            passed &= strong[name] >= LEAST_POWER * count
        elif name != "no change":
            passed &= not strong[name]
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
