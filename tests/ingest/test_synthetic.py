"""The demo's planted patterns, under word counts for vectors: BERT would take minutes."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

import numpy as np
import pytest
from storing import vector_of_words

from polarwatch.analysis.attention import FILTERED_SHARE
from polarwatch.analysis.discovery import is_divided
from polarwatch.analysis.granger import lead_lag
from polarwatch.analysis.polarization import Units, divergence
from polarwatch.analysis.sample import SAMPLE_TEXTS, Drawn, Sample
from polarwatch.analysis.spikes import DIVERGENCE, UnitSums, window_tests
from polarwatch.analysis.vocabulary import MIN_ORDINARY_WORDS, measure_vocabulary, ordinary
from polarwatch.ingest import synthetic
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.vocabulary import MIN_WORDS
from polarwatch.jobs.words import MIN_MENTIONS
from polarwatch.periods import Grain, Period

NOW = datetime(2026, 7, 19, 9, tzinfo=UTC)
TODAY = NOW.date()
HARBOR, SUMMIT = synthetic.SIDES
MATCHER = Matcher(synthetic.STUDY)


@pytest.fixture(scope="module")
def history():
    return sorted(synthetic.history(NOW), key=lambda one: one.time)


@pytest.fixture(scope="module")
def mentions(history):
    return [x for one in history if "chatter" not in one.id for x in MATCHER.mentions(one)]


def of(mentions, keyword, medium):
    return [one for one in mentions if (one.series.keyword, one.series.medium) == (keyword, medium)]


def test_the_history_ends_yesterday_and_is_just_enough_for_word_lists(history, mentions):
    assert len({one.key for one in history}) == len(history)
    assert (TODAY - history[-1].time.date()).days == 1
    by_series = Counter(one.series for one in mentions)
    assert len(by_series) == 12
    assert all(MIN_MENTIONS < count < 300 for count in by_series.values())


def test_chatter_has_no_keyword_and_gives_every_day_rates_that_differ_by_side(history):
    chatter, words = [one for one in history if "chatter" in one.id], Counter()
    for match in map(MATCHER.match, [*chatter[-1600:], synthetic.live_chatter(NOW)]):
        assert not match.mentions
        words[match.record.medium, match.side] += match.words
    ratios = [words[one, SUMMIT] / words[one, HARBOR] for one in synthetic.MEDIA]
    assert ratios == pytest.approx([2, 1], rel=0.1)
    everything, idle = (
        Counter((one.time.date(), one.medium, one.source) for one in records)
        for records in (history, chatter)
    )
    assert all(1 - idle[key] / total < FILTERED_SHARE for key, total in everything.items())


def test_broadcast_is_found_to_lead_on_climate_change(mentions):
    series = defaultdict(dict)
    for medium in synthetic.MEDIA:
        weeks = defaultdict(lambda: {HARBOR: [], SUMMIT: []})
        for one in of(mentions, "climate change", medium):
            week = Period.containing(Grain.WEEK, one.record.time.date())
            weeks[week][one.series.side].append((one.record.unit, 1, vector_of_words(one.passage)))
        for week, by_side in weeks.items():
            a, b = map(Units.gather, by_side.values())
            series[medium][week] = divergence(a, b) if min(len(a), len(b)) > 1 else None
    lead = lead_lag(series["broadcast"], series["social"], today=TODAY).leads[0]
    assert (lead.cause, lead.lag) == ("broadcast", synthetic.LAG_WEEKS)
    assert lead.p_adjusted < 1e-4


@pytest.mark.parametrize("medium", synthetic.MEDIA)
def test_police_is_found_to_spike(mentions, medium):
    days = defaultdict(list)
    for one in of(mentions, "police", medium):
        time, on_a = one.record.time, one.series.side == HARBOR
        vector = vector_of_words(one.passage)
        days[time.date()].append((on_a, one.record.unit, time.timestamp(), vector))
    tests = window_tests(DIVERGENCE, TODAY, lambda day: UnitSums.of(days[day]), {})
    assert next(test.strength for test in tests if test.window_days == 7) > 1


@pytest.mark.parametrize(
    ("keyword", "side", "older", "newer"),
    [
        ("climate change", HARBOR, "climate change threatens", "fight climate change"),
        ("climate change", SUMMIT, "climate change hoax", "climate change regulations"),
        ("health care", HARBOR, "affordable health care", "human right"),
        ("health care", SUMMIT, "health care costs", "government health care"),
        ("police", HARBOR, "police brutality", "riot police"),
        ("police", SUMMIT, "police officers", "support the police"),
    ],
)
def test_each_side_moves_from_one_frame_of_its_own_to_another(
    mentions, keyword, side, older, newer
):
    old, new = (
        [one for one in of(mentions, keyword, "social") if phrase in one.passage.text.lower()]
        for phrase in (older, newer)
    )
    assert {one.series.side for one in old + new} == {side}
    assert min(len(old), len(new)) >= 25
    old_age, new_age = (np.median([(NOW - x.record.time).days for x in its]) for its in (old, new))
    assert old_age > new_age + 60


def test_the_unwatched_word_is_found_divided_among_ordinary_words(history):
    drawn = defaultdict(list)
    for one in history:
        if one.medium == "social" and (NOW - one.time).days < 28:  # the shortest month
            drawn[one.source].append(Drawn(one.time, one.unit, one.text))
    assert all(sum(len(x.text.split()) for x in its) > MIN_WORDS for its in drawn.values())
    sample = Sample.of("social", drawn, dict.fromkeys(drawn), SAMPLE_TEXTS, lambda text: [text])
    terms = measure_vocabulary(sample, lambda texts: [[*map(vector_of_words, x)] for x in texts])
    assert len(ordinary(terms, HARBOR, SUMMIT)) >= 1.5 * MIN_ORDINARY_WORDS
    divided = {one.term for one in terms if is_divided(one)}
    assert divided - set(synthetic.STUDY.watched) == {synthetic.UNWATCHED}
