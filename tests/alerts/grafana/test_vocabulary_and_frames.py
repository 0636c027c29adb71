"""Percentiles, ordinary words, discovered words and frames, from planted results."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from harness import record

from polarwatch.analysis.discovery import is_divided
from polarwatch.periods import Grain, Period
from polarwatch.results import Score, Term
from polarwatch.storage.scores import replace_scores
from polarwatch.study import load_study

NOW = datetime.now(UTC)
STUDY = load_study(keywords=["police"], sides=["a", "b"])
THIS = Period.containing(Grain.MONTH, NOW.date())
LAST = Period.containing(Grain.MONTH, THIS.first - timedelta(1))
BETWEEN = Period.containing(Grain.MONTH, LAST.first - timedelta(1))
FIRST = Period.containing(Grain.MONTH, BETWEEN.first - timedelta(1))
DAYS = (NOW.date() - FIRST.first).days - 1  # the range starts within the first month


def term(name, divergence, percentile, *, significant=True, general=False):
    figures = divergence, 0, 1, percentile, 0.01, significant, 9, 9, divergence, general
    return Term(name, "broadcast", "a", "b", 20, 30, 2.0, 3.0, *figures)


TERMS = [
    term("<b>o'hare</b>", 0.5, 80.9),
    term("important", 0.4, 60, general=True),
    term("unsure", 0.3, 55, significant=False),
    term("weather", 0.2, 20),
    term("table", 0.1, 0),
]


@pytest.fixture(scope="module")
def planted(shared_site):
    site = shared_site
    site.store([record("police spoke", time=NOW, source=side) for side in "ab"], STUDY)
    score = Score("police", "broadcast", "", "a", "b", 9, 9, 0.2, 0.35, 0.1, 0.5, 0.01, 9, 8)
    for month, divergence in (FIRST, 0.15), (BETWEEN, 0.2), (LAST, 0.35), (THIS, 0.6):
        scores = [(month, replace(score, period=month.label, divergence=divergence))]
        replace_scores(site.db, "police", "broadcast", [month], scores)
    for month in FIRST, LAST, THIS:
        site.keep_terms(STUDY, month, TERMS)
    site.keep_terms(STUDY, Period(Grain.ROLLING, NOW.date() - timedelta(29)), TERMS)
    site.keep_shares(
        STUDY,
        {
            (FIRST, "a"): [(0.25, 0.1), (0.75, 0.6)],
            (BETWEEN, "a"): [(1, None), (0, None)],
            (LAST, "a"): [(0.5, 0.4), (0.5, 0.4)],
            (THIS, "a"): [(0.1, 0), (0.9, 0.8)],
            (LAST, "b"): [(0.875, 0.8), (0.125, 0.1)],
        },
    )
    return site


@pytest.mark.parametrize("grain", ["month", "week"])
def test_a_keyword_is_drawn_against_the_ordinary_words_of_each_month(planted, grain):
    answers = planted.view(DAYS, grain=grain)
    chart = answers["Keyword", "Against ordinary words, by month"]
    assert chart.values("divergence") == [0.15, 0.2, 0.35, None]
    assert chart.values("unfinished") == [None, None, None, 0.6]
    for column, value in ("lower_quartile", 0.2), ("median", 0.3), ("upper_quartile", 0.4):
        assert chart.values(column) == [value, None, value, value]
    chart = answers["Keyword", "Percentile, by month"]
    assert chart.values("percentile") == [20, None, 60, None]
    assert chart.values("unfinished") == [None, None, None, 100]


def test_the_ranking_gives_each_keywords_percentile(planted):
    [row] = planted.view(DAYS)["Overview", "Keywords ranked by divergence"].rows
    assert (row["period"], row["percentile"], row["grain"]) == (LAST.label, 60, "month")


def test_discovered_words_are_those_that_discover_lists(planted):
    answers = {name: a for (at, name), a in planted.view(1).items() if at == "Discovered words"}
    assert answers["$dates"].values("__value") == ["rolling30", THIS.label, LAST.label, FIRST.label]
    divided = answers["Used most differently by ${side_a} (a) and ${side_b} (b)"]
    assert divided.values("term") == [one.term for one in TERMS if is_divided(one)]
    assert [(x["term"], x["percentile"], x["watched"]) for x in divided.rows] == [
        ("<b>o'hare</b>", 80, False)
    ]
    assert answers["General words"].values("words") == ["important"]
    [sample] = answers["The sample"].rows
    assert (sample["terms"], sample["used_differently"], sample["median"]) == (5, 4, 0.3)


def test_frames_are_drawn_for_finished_months_with_enough_data(planted):
    answers = planted.view(DAYS)
    first, second = (answers["Keyword", f"Frames of ${{side_{x}}}, by month"] for x in "ab")
    assert first.values("metric")[:2] == ["1. one label", "2. one label"]
    assert first.values("value") == [0.25, 0.75, None, None, 0.5, 0.5, None, None]
    assert second.values("value") == [None] * 4 + [0.875, 0.125, None, None]
    table = answers["Keyword", "Frames in the last month shown"]
    assert table.values("share") == [0.1, 0.9]
    assert set(table.values("period")) == {f"{THIS.label} (unfinished)"}


def test_someone_who_helps_themselves_gets_an_arrow(planted):
    planted.db.execute(
        "INSERT INTO period_regard_pairs SELECT 'police', 'broadcast', 'x', 'month', now(), now(), "
        "'', 'a', 1, 'aid', 'me/us', 'me/us', 3, 3, 0, 0"
    )
    answers = planted.view(1, period="x")
    title = "Who harms and who helps, as ${side_a} tells it"
    nodes, edges = (answers["Regard", f"{title} ({part})"] for part in ("nodes", "edges"))
    assert (nodes.values("title"), edges.fault) == (["me/us", "me/us"], None)
    assert edges.values("secondarystat") == ["3 records"]
