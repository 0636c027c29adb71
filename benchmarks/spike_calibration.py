"""How often a spike alert is false, and how often a planted change is caught, on real units.

OMP_NUM_THREADS=1 python benchmarks/spike_calibration.py CORPUS KEYWORD [--sides A B]

The units are shuffled between the sides, so that nothing real sets the sides apart. Exits 1 if a
figure misses its bound.
"""

import sys
from collections import Counter, defaultdict, namedtuple
from dataclasses import replace
from datetime import timedelta
from itertools import groupby

import numpy as np
from real_mentions import argument_parser, read_mentions

from polarwatch.alerts.spikes import episodes
from polarwatch.analysis import spikes
from polarwatch.analysis.spikes import DIVERGENCE, REGARD, UnitSums, window_days

MOST_FALSE = 1  # alerts per 365 tested days, of both measures together
LEAST_POWER = 0.85
SHIFT = 0.02  # of divergence
STEADY = 0, 0.005, 0.02  # divergences between the sides that never change
LOOKS = 12  # a day at most, evenly spaced among its units
SILENCE = UnitSums.of([])

Day = namedtuple("Day", "day strength window_days", defaults=[1])  # so no echo is forgiven


class Corpus:
    """One keyword's mentions, of which each shuffle keeps a share of the units."""

    def __init__(self, mentions, keep):
        self.mentions, self.keep = mentions, keep
        self.vectors = np.array([vector for *_, vector in mentions])
        self.sides = {unit: on_a for on_a, unit, *_ in mentions}
        first, last = mentions[0][2].date(), mentions[-1][2].date()
        self.days = window_days(last, (last - first).days + 1)

    def shuffled(self, rng, value=lambda vector: vector):
        """Each day's `UnitSums` of the mentions' values."""
        sides = zip(self.sides, rng.permutation(list(self.sides.values())), strict=True)
        on_a = {unit: side for unit, side in sides if rng.random() < self.keep}
        talk = defaultdict(lambda: SILENCE)
        for day, said in groupby(self.mentions, lambda mention: mention[2].date()):
            talk[day] = UnitSums.of(
                (on_a[unit], unit, time.timestamp(), value(vector))
                for _, unit, time, vector in said
                if unit in on_a
            )
        return talk

    def direction(self, rng):
        """A way in which real mentions differ. Noise along it is far above a random direction's."""
        one, other = self.vectors[rng.choice(len(self.vectors), 2, replace=False)]
        return unit_length((one - other).astype(float))


def unit_length(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def unchanging_talk(corpus, rng):
    """Yield each scenario's name, measure and days."""
    for size in STEADY:
        talk, by = corpus.shuffled(rng), np.sqrt(2 * size) * corpus.direction(rng)
        talk |= {day: shift(sums, by) for day, sums in talk.items()}
        yield f"divergence steady at {size}", DIVERGENCE, talk
    # Stands in for regard: a score in (-1, 1) with the likeness that real mentions of a unit have.
    along = corpus.vectors @ (way := corpus.direction(rng))
    centre, scale = along.mean(), 2 * along.std()
    talk = corpus.shuffled(rng, lambda vector: [np.tanh((vector @ way - centre) / scale)])
    yield "regard gap", REGARD, talk


def tested_days(measure, days, talk):
    """Each day that had a test, when it is tested as it begins and after its units."""
    baselines = {}
    for day in days:
        whole, looks = talk[day], []
        for count in np.unique(np.linspace(0, len(whole.on_a), LOOKS).round()):
            talk[day] = whole.only(np.arange(len(whole.on_a)) < count)
            tests = spikes.window_tests(measure, day, talk.__getitem__, baselines)
            looks.append(max((test.strength for test in tests), default=-np.inf))
        # Any test of a day can open an alert, and only its last can keep it open.
        if (peak := max(looks)) > -np.inf:
            yield Day(day, peak if peak >= 1 else looks[-1])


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
    """Yield each change's name and whether it raised an alert, in weeks that have enough units."""
    for _ in range(trials):
        week, talk = testable_week(corpus, rng)
        unchanged, anyway = {}, False
        for name, changed in week_of_changes(corpus, rng, talk.__getitem__, week).items():
            raised = any(test.strength >= 1 for test in tests_over(week, talk | changed, unchanged))
            if name == "no change":  # it comes first, and its alert is no harmless change's doing
                anyway = raised
            elif not name.startswith("shift"):
                raised &= not anyway
            yield name, raised


def tests_over(week, talk, unchanged):
    """At the end of each day, the last first, as it is the likeliest to be strong."""
    known = dict(unchanged)
    for day in reversed(week):
        yield from spikes.window_tests(DIVERGENCE, day, talk.__getitem__, known)
        unchanged |= {end: baseline for end, baseline in known.items() if end < week[0]}


def testable_week(corpus, rng):
    """A random week whose own window is tested, in a shuffle of its own."""
    talk = corpus.shuffled(rng)
    for last in rng.permutation(corpus.days):
        if spikes.window_test(DIVERGENCE, last, 7, talk.__getitem__, {}):
            return window_days(last, 7), talk
    sys.exit("No week has enough units for a test.")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--keep", type=float, default=1, help="a share of the units, to thin them")
    parser.add_argument("--shuffles", type=int, default=10, help="for each kind of false alert")
    parser.add_argument("--trials", type=int, default=200, help="weeks for the planted changes")
    options = parser.parse_args()
    corpus, rng = Corpus(read_mentions(options), options.keep), np.random.default_rng(options.seed)

    strong, passed = Counter(), True
    for name, raised in planted(corpus, rng, options.trials):
        strong[name] += raised
    print(f"Planted changes that raised an alert, of {options.trials}")
    for name, count in strong.items():
        print(f"  {name:30}{count:5}{count / options.trials:8.1%}", flush=True)
        if name.startswith("shift"):
            passed &= count >= LEAST_POWER * options.trials
        elif name != "no change":
            passed &= not count

    alerts, tested = Counter(), Counter()
    for _ in range(options.shuffles):
        for name, measure, talk in unchanging_talk(corpus, rng):
            days = list(tested_days(measure, corpus.days, talk))
            alerts[name] += sum(bool(episode.strong_days) for episode in episodes(days))
            tested[name] += len(days)
    print("False alerts, tested days, and alerts per 365 of them")
    rates = {name: 365 * alerts[name] / days for name, days in tested.items()}
    for name, rate in rates.items():
        print(f"  {name:30}{alerts[name]:5}{tested[name]:8,}{rate:7.2f}")
    passed &= rates.pop("regard gap", 0) + max(rates.values(), default=0) <= MOST_FALSE
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
