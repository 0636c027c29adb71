import math
from collections import Counter, defaultdict
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from polarwatch.analysis.regard import analyses, pairs, patterns, rates, targets
from polarwatch.analysis.regard_difference import Difference, Sample, adjusted_p_values, difference
from polarwatch.analysis.regard_spans import Spans, mention_row, target_of
from polarwatch.records import Span


def span(target="x", stance=0.0, deed=0.0, fate=0.0, *, character=True, start=0):
    return start, character, stance, deed, fate, target


def side(spans):
    """Each span in a record and a unit of its own."""
    return Spans.gather((unit, [one]) for unit, one in enumerate(spans))


def alone(values):
    return Sample.of(np.array(values), np.arange(len(values)))


@pytest.mark.parametrize(
    ("text", "kind", "target"),
    [
        ("they hurt [OUR] kids", "character", "me/us"),
        ("THEY HURT [US] BADLY", "character", "me/us"),
        ("they hurt the [us] badly", "character", "u.s."),
        ("Trump says [US] will win", "character", "u.s."),
        ("[U.S]. troops", "character", "u.s."),
        ("[The women] won", "character", "her"),
        ("[those] are lies", "topic", "those"),
        ("[Trump’s] wall", "character", "trump"),
        ("[#Climate  Change]", "topic", "climate change"),
        ("[#]", "topic", "#"),
    ],
)
def test_targets_follow_the_papers_groups_and_ignore_dressing(text, kind, target):
    start, end, text = text.index("["), text.index("]") - 1, text.replace("[", "").replace("]", "")
    assert target_of(Span(start, end, text[start:end], kind, 0, 0, 0), text) == target


def test_labels_begin_at_the_threshold_and_topics_neither_harm_nor_suffer():
    spans = [span("x", -0.15, -0.15), span("x", -0.149, 0.2), span("x", 1, -1, -1, character=False)]
    assert {rate.label: (rate.hits, rate.spans) for rate in rates(side(spans))} == {
        **{"oppose": (1, 3), "advocate": (1, 3), "harmful": (1, 2), "helpful": (1, 2)},
        **{"victimized": (0, 2), "aided": (0, 2)},
    }


def test_patterns_give_fishers_test_on_the_right_table():
    hurt, plain, topic = span("me/us", 0.5, 0, -0.5), span("me/us"), span(character=False)
    a = side([hurt] * 8 + [plain] * 2 + [span("them", 0.5, -0.5)] * 5 + [topic])
    b = side([hurt] * 1 + [plain] * 5 + [topic])
    found = {one.pattern: one for one in patterns(a, b)}
    given_us = found["victimized given me/us"]
    assert given_us.log_odds_ratio == pytest.approx(math.log(20))
    assert given_us.p_fisher == pytest.approx(0.03496503)  # Fisher's test of [[8, 2], [1, 5]]
    assert given_us.p_fisher <= given_us.p_value <= given_us.p_adjusted
    joint = found["advocate and harmful"]
    assert (joint.hits_a, joint.spans_a, joint.hits_b, joint.spans_b) == (5, 15, 0, 6)
    assert joint.log_odds_ratio is None
    assert "harmful given them" not in found


def test_one_loud_show_convinces_fisher_but_is_no_finding():
    quiet = [(unit, [span()] * 10) for unit in range(20)]
    loud = Spans.gather([*quiet, (99, [span("x", -1)] * 60)])
    spread = Spans.gather((unit, spans + [span("x", -1)] * 3) for unit, spans in quiet)
    by_one, by_all = (patterns(a, Spans.gather(quiet))[0] for a in (loud, spread))
    assert by_one.p_fisher == by_all.p_fisher < 1e-10
    assert by_one.p_value > 0.05 > by_all.p_adjusted


def test_targets_are_the_fifteen_widest_medians_from_twenty_occurrences_up():
    noise = np.linspace(-0.1, 0.1, 20)
    scores = {f"t{n:02}": (-1) ** n * n / 32 + noise for n in range(18)} | {"rare": noise[1:] + 0.9}
    a = side(span(name, value) for name, values in scores.items() for value in values)
    b = side(span(name, value) for name in scores for value in noise)
    found = targets(a, b)
    assert [one.target for one in found] == [f"t{n:02}" for n in range(17, 2, -1)]
    assert found[0].median_a - found[0].median_b == pytest.approx(-17 / 32)
    assert found[-1].p_t_test == pytest.approx(stats.ttest_ind(scores["t03"], noise).pvalue, 1e-4)
    assert found[0].p_adjusted == pytest.approx(18 * found[0].p_value)


def test_spellings_of_a_keyword_are_one_target():
    spellings = {"healthcare": "health care"}
    a, b = (Spans.gather([(0, [span(x)] * 20)], spellings) for x in ("healthcare", "health care"))
    assert [one.target for one in targets(a, b)] == ["health care"]


def test_a_keyword_is_a_target_by_its_mentions_at_any_rank_and_counts_nowhere_else():
    def said(stance):
        others = [span(f"t{n}", stance) for n in range(16)]
        return [mention_row("police", stance / 4), span("police reform", 1), *others]

    records = [(unit, said(0.5 if unit < 20 else -0.5)) for unit in range(40)]
    for _, its in records[:5]:
        its.append(span("police", -1))
    sides = {"a": list(range(20)), "b": list(range(20, 40))}
    found = analyses(Spans.gather(records), sides)
    assert [row["rank"] for row in found["targets"]] == [*range(1, 16), 17]
    expected = {"target": "police", "spans_a": 20, "median_a": 0.125, "median_b": -0.125}
    assert expected.items() <= found["targets"][-1].items()
    untold = analyses(Spans.gather((unit, its[1:]) for unit, its in records), sides)
    assert (found["rates"], found["patterns"]) == (untold["rates"], untold["patterns"])


scores = st.sampled_from([-0.5, 0, 0.5])
spans = st.tuples(
    st.sampled_from([0, 10, 280, 291]),
    st.booleans(),
    scores,
    scores,
    scores,
    st.sampled_from("vwxyz"),
)


@given(st.lists(st.tuples(st.integers(0, 2), st.lists(spans, max_size=7).map(sorted)), max_size=8))
def test_pairs_match_brute_force(records):
    holders = defaultdict(set)
    for number, (unit, its) in enumerate(records):
        for actor, recipient in permutations([one for one in its if one[1]], 2):
            if abs(actor[0] - recipient[0]) <= 280 and actor[3] == recipient[4] != 0:
                relation = "harm" if actor[3] < 0 else "help"
                holders[relation, actor[5], recipient[5]].add((number, unit))
    expected = [
        (relation, actor, recipient, len(held), len({unit for _, unit in held}))
        for (relation, actor, recipient), held in holders.items()
        if len(held) > 1 and actor != recipient
    ]
    named = Counter(one[5] for _, its in records for one in its)
    found = pairs(Spans.gather(records))
    assert [(x.relation, x.actor, x.recipient, x.records, x.units) for x in found] == sorted(
        expected, key=lambda pair: (-pair[3], -pair[4], -min(named[pair[1]], named[pair[2]]), pair)
    )


def test_pairs_need_two_records_and_two_names_and_ties_are_not_alphabetical():
    def helps(actor, recipient):
        return [span(actor, deed=1), span(recipient, fate=1)]

    records = [(0, helps("aides", "bakers"))]
    records += [(unit, helps("me/us", "me/us")) for unit in range(9)]
    records += [(0, helps("cooks", "diners"))] * 2
    records += [(unit, helps("editors", "farmers")) for unit in range(2)]
    records += [(unit, helps("me/us", "nurses")) for unit in range(2)] + [(0, [span("nurses")])]
    assert [one.actor for one in pairs(Spans.gather(records))] == ["me/us", "editors", "cooks"]


def test_only_the_forty_most_frequent_pairs_are_kept():
    records = [
        (0, [span(f"a{n}", deed=(-1) ** n), span("b", fate=(-1) ** n)])
        for n in range(1, 51)
        for _ in range(n)
    ]
    assert [one.records for one in pairs(Spans.gather(records))] == list(range(50, 10, -1))


def test_difference_of_independent_values_is_welchs_test():
    random = np.random.default_rng(0)
    a, b = random.normal(0.2, 1, 15), random.normal(0, 0.3, 40)
    found, welch = difference(alone(a), alone(b)), stats.ttest_ind(a, b, equal_var=False)
    assert found.p_value == pytest.approx(welch.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(welch.confidence_interval()))


def test_saying_everything_ten_times_adds_no_certainty():
    a, b = np.random.default_rng(0).normal(size=(2, 12))
    tenfold = (Sample.of(x.repeat(10), np.arange(12).repeat(10)) for x in (a, b))
    assert difference(*tenfold).p_value == pytest.approx(difference(alone(a), alone(b)).p_value)


def test_too_little_data_gives_nothing_rather_than_zero():
    assert difference(alone([]), alone([1, 2, 3])) == Difference()
    assert difference(alone([4, 6]), alone([1, 2, 3])) == Difference(3)
    assert difference(alone([0.1] * 3), alone([0.1] * 3)) == Difference(0)


@pytest.mark.slow
def test_clustered_null_data_rarely_gives_a_finding():
    random, trials = np.random.default_rng(0), 600

    def clustered(count):
        units = np.arange(count).repeat(random.geometric(0.1, count))
        return Sample.of(random.normal(size=count)[units] + random.normal(size=len(units)), units)

    sides = [(clustered(8), clustered(30)) for _ in range(trials)]
    assert sum(difference(a, b).p_value <= 0.05 for a, b in sides) <= 0.06 * trials
    assert sum(stats.ttest_ind(a.values, b.values).pvalue <= 0.05 for a, b in sides[:100]) > 30


@settings(max_examples=10)  # statsmodels collects garbage on every call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
@pytest.mark.slow
def test_adjustment_is_holms_and_passes_over_what_was_not_tested(p_values):
    holm = multipletests(p_values, method="holm")[1]
    assert adjusted_p_values([None, *p_values], 3) == pytest.approx(
        [None, *np.minimum(3 * holm, 1)]
    )
