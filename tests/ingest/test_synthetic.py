"""The demo's planted patterns, under word counts for vectors: BERT would take minutes."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from polarwatch.analysis.attention import FILTERED_SHARE
from polarwatch.analysis.granger import lead_lag
from polarwatch.analysis.polarization import Units, divergence
from polarwatch.analysis.spikes import DIVERGENCE, UnitSums, window_tests
from polarwatch.ingest import synthetic
from polarwatch.ingest.matching import Matcher
from polarwatch.periods import Grain, Period

NOW = datetime(2026, 7, 19, 9, tzinfo=UTC)


@pytest.fixture(scope="module")
def history():
    return sorted(synthetic.history(NOW), key=lambda one: one.time)


@pytest.fixture(scope="module")
def demo(history):
    records = [one for one in history if "chatter" not in one.id]
    vectors = HashingVectorizer(n_features=256).transform(one.text for one in records).toarray()
    return NOW.date(), list(zip(records, vectors, strict=True))


def test_the_history_is_small_and_ends_yesterday(demo):
    today, said = demo
    assert len({one.key for one, _ in said}) == len(said) < 8000
    assert (today - said[-1][0].time.date()).days == 1


def test_chatter_has_no_keyword_and_gives_every_day_rates_that_differ_by_side(history):
    chatter = [one for one in history if "chatter" in one.id]
    assert len({one.text for one in chatter}) == len(chatter) < 4000
    matcher, words = Matcher(synthetic.STUDY), Counter()
    for match in map(matcher.match, [*chatter[-800:], synthetic.live_chatter(NOW)]):
        assert not match.mentions
        words[match.record.medium, match.side] += match.words
    ratios = [words[one, "summit-tv"] / words[one, "harbor-news"] for one in synthetic.MEDIA]
    assert ratios == pytest.approx([2, 1], rel=0.1)
    everything, idle = (
        Counter((one.time.date(), one.medium, one.source) for one in records)
        for records in (history, chatter)
    )
    assert all(1 - idle[key] / total < FILTERED_SHARE for key, total in everything.items())


def test_broadcast_is_found_to_lead_on_climate_change(demo):
    today, said = demo
    months = defaultdict(lambda: defaultdict(list))
    for one, vector in said:
        if "climate change" in one.text:
            month = Period.containing(Grain.MONTH, one.time.date())
            months[one.medium, month][one.source].append((one.unit, 1, vector))
    series = defaultdict(dict)
    for (medium, month), by_side in months.items():
        a, b = map(Units.gather, by_side.values())
        series[medium][month] = divergence(a, b) if min(len(a), len(b)) > 1 else None
    lead = lead_lag(series["broadcast"], series["social"], today=today).leads[0]
    assert (lead.cause, lead.lag) == ("broadcast", synthetic.LAG_MONTHS)
    assert lead.p_adjusted < 1e-4


@pytest.mark.parametrize("medium", synthetic.MEDIA)
def test_police_is_found_to_spike(demo, medium):
    today, said = demo
    days = defaultdict(list)
    for one, vector in said:
        if "police" in one.text and one.medium == medium:
            on_a = one.source == synthetic.SIDES[0]
            days[one.time.date()].append((on_a, one.unit, one.time.timestamp(), vector))
    tests = window_tests(DIVERGENCE, today, lambda day: UnitSums.of(days[day]), {})
    assert next(test.strength for test in tests if test.window_days == 7) > 1
