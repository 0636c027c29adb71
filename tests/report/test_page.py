"""What the page says, read from its HTML."""

import csv
import re
from dataclasses import replace
from datetime import UTC, date, datetime
from io import StringIO
from math import isnan

import pytest
from bs4 import BeautifulSoup
from harness import record
from keeper import Keeper
from studio import live_site

from polarwatch.alerts.operations import check_operations
from polarwatch.jobs.frames import FRAMES
from polarwatch.jobs.retention import MONTHS
from polarwatch.jobs.runner import RETENTION
from polarwatch.report import numbers
from polarwatch.report.findings import findings
from polarwatch.report.page import render_page, render_report
from polarwatch.report.pictures import chart_file
from polarwatch.report.views import read_view
from polarwatch.storage.health import save_heartbeat
from polarwatch.storage.leads import replace_comparisons
from polarwatch.storage.offsets import Partition, record_missed
from polarwatch.storage.regard_upgrade import UPGRADE
from polarwatch.storage.settings import save_setting
from polarwatch.storage.words import save_classifier
from polarwatch.study import load_study

POLICE = "police in broadcast, cnn and foxnews"


def page(studio, **choice):
    with live_site(studio.db) as site:
        return BeautifulSoup(render_page(site, choice), "lxml")


def texts(soup, selector):
    return [" ".join(found.get_text().split()) for found in soup.select(selector)]


def rows(soup, selector):
    return [texts(row, "td") for row in soup.select(f"{selector} tr") if row.td]


def drawing(studio, name):
    with live_site(studio.db) as site:
        return read_view(site, {"subject": POLICE, "grain": "day"}).charts[f"{name}-day"]


def plotted(axes):
    """The days and values of each line that has any."""
    found = (
        {date.fromordinal(int(x)): y for x, y in line.get_xydata() if x > 1 and not isnan(y)}
        for line in axes.lines
    )
    return list(filter(None, found))


def test_first_minute_says_what_is_missing_in_every_section(studio):
    assert "No worker is running" in texts(page(studio), "#answer")[0]
    studio.watch(synthetic=True)
    save_heartbeat(studio.db, "worker", "torch")
    soup = page(studio)
    assert texts(soup, "#answer")[0].endswith("nothing had enough recent mentions to be tested.")
    assert texts(soup, "#watching") == ["Watching “police” and “taxes”"]
    assert "No record has mentioned a keyword" in texts(soup, "#watched .empty")[0]
    assert texts(soup, "#synthetic") == ["synthetic"]

    studio.talk("police", [0], shows=1)
    assert "Mentions are arriving" in texts(page(studio), "#watched .empty")[0]
    assert "no scores yet" in texts(page(studio, subject=POLICE), "#summary .empty")[0]
    studio.run_jobs()
    assert rows(page(studio), "#ranking")[0][1:4] == ["too little data", "", "–"]
    soup = page(studio, subject=POLICE)
    assert "No period of this length has enough data" in texts(soup, "#divergence .answer")[0]
    assert len(soup.select("#frames .empty, #drivers .empty, #leads .empty")) == 3
    assert all("(synthetic data)" in x["aria-label"] for x in soup.select(".chart [role=img]"))


def test_messages_that_kafka_dropped_are_told_of(studio):
    record_missed(studio.db, {"live": [Partition("posts", 0, "id", next=1200, end=1300)]})
    check_operations(studio.db, {}, {"software": "test"})
    soup = page(studio)
    assert texts(soup, ".event h4")[0].startswith("Missed messages")
    assert "1,200 missed by the live lane" in texts(soup, "#health li")


def test_highest_divergence_comes_first_with_the_stored_figures(studio):
    studio.watch(keywords=["police", "taxes", "rain", "snow"])
    studio.talk("snow", [1], shows=1)
    studio.talk("police", range(1, 4))
    studio.talk("taxes", range(1, 4), apart=True)
    studio.run_jobs()
    soup = page(studio)
    first, second, thin = rows(soup, "#ranking")
    assert rows(soup, "#thin") == [thin]
    assert first[0] == f"taxes broadcast, cnn and foxnews, 30 days to {studio.day(1)}"
    assert texts(soup, "#watched p") == [
        "The sides cnn and foxnews use “taxes” differently, but no ordinary words are measured "
        "yet.",
        "There is no clear gap in how cnn and foxnews use “police”.",
        "There is too little data to say whether cnn and foxnews use “snow” differently.",
    ]
    assert texts(soup, "#ranking .badge") == ["apart", "no clear gap", "too little data"]
    assert (first[1], first[5]) == ("apart adjusted p = 0.002", "9 and 9 9 and 9 show-days")
    assert second[0].startswith("police")
    assert float(first[3][:6]) == pytest.approx(1, abs=0.05)  # the vectors are at right angles
    assert "Not mentioned yet: rain." in soup.get_text()
    assert not soup.select("#synthetic, .badge.synthetic")


def test_unfinished_thin_and_interrupted_days_are_not_drawn_as_zero(studio):
    studio.watch()
    studio.talk("police", [0, 1, 5], apart=True)
    studio.talk("police", [2], shows=2)
    outage = "INSERT INTO past_outages VALUES (%s, 'broadcast', %s, %s, %s)"
    studio.db.execute(outage, ["ours", "cnn", studio.day(4), studio.day(2)])
    studio.db.execute(outage, ["another", "msnbc", studio.day(1), studio.day(0)])
    studio.run_jobs()
    for name, size in ("divergence", 1), ("regard", 0.75):
        chart, wide = drawing(studio, name)(), pytest.approx(size, abs=0.06)
        crosses, *_, finished, unfinished = plotted(top := chart.figure.axes[0])
        assert finished == {studio.day(5): wide, studio.day(1): wide}
        assert unfinished == {studio.day(0): wide}
        assert list(crosses) == [studio.day(age) for age in (4, 3, 2)]
        [outage] = top.patches
        assert (outage.get_x(), outage.get_width()) == (studio.day(4).toordinal(), 2)
        legend = {text.get_text() for text in chart.figure.legends[0].get_texts()}
        assert {"unfinished", "too little data", "a feed was down"} <= legend
    assert texts(page(studio), "#ranking .badge") == ["apart", "outage"]
    [said] = texts(page(studio, subject=POLICE, grain="day"), "#divergence .answer")
    assert said.startswith(f"On {studio.day(1)} the divergence was")


def test_regard_shows_each_sides_rates_patterns_targets_and_pairs_for_a_period(studio):
    studio.watch()
    studio.talk("police", [400], shows=20, text="{} saw looters rob shopkeepers")
    studio.talk("police", [0])
    studio.db.execute("DELETE FROM mention_regard WHERE time >= current_date AND source = 'cnn'")
    studio.run_jobs()
    assert "scored for 43 of its 46" in texts(page(studio, subject=POLICE), "#partial")[0]
    soup = page(studio, view="regard", subject=POLICE, period=f"{studio.day(400):%Y-%m}")
    assert rows(soup, ".rates")[:4] == [
        ["oppose", "50.0%", "50.0%"],
        ["advocate", "50.0%", "50.0%"],
        ["harmful", "50.0%", "50.0%"],
        ["helpful", "0.0%", "0.0%"],
    ]
    cells = [row[:4] for row in rows(soup, ".scroll")]
    assert ["looters", "", "−0.8020 times", "−0.8020 times"] in cells
    assert ["oppose and harmful", "50.0%20 of 40", "50.0%20 of 40", "+0.00"] in cells
    assert texts(soup, ".pairs li") == ["looters harms shopkeepers 20 records"] * 2


def test_an_upgrade_is_told_of_and_no_line_joins_two_regard_models(studio):
    studio.watch()
    studio.talk("police", [1, 2, 3])
    studio.run_jobs()
    assert not page(studio).select("#upgrade")
    save_setting(studio.db, UPGRADE, "next regard")
    [said] = texts(page(studio), "#upgrade")
    assert re.search("new model, next regard.* from made-up regard", said)

    older = "UPDATE period_regard_gaps SET model = 'older' WHERE first_day <= %s"
    studio.db.execute(older, [studio.day(3)])
    chart = drawing(studio, "regard")()
    [gaps] = (line.get_ydata() for line in chart.figure.axes[0].lines if len(line.get_ydata()) == 4)
    assert list(map(isnan, gaps)) == [False, True, False, False]
    assert [row[-1] for row in chart.table] == ["model", "older", *["made-up regard"] * 2]


def test_leads_show_the_verdict_every_lag_and_the_shared_words(studio):
    studio.watch()
    studio.talk("police", [1])
    studio.run_jobs()
    origin, sides = {"model": "m", "study": "s", "software": "0"}, ["cnn", "foxnews"]
    media = {"medium_a": "broadcast", "sides_a": sides, "medium_b": "social", "sides_b": sides}
    found = {"keyword": "police", "measure": "divergence", "grain": "month", "periods": 60}
    lags = [
        {"cause": cause, "effect": effect, "lag": 2, "f": f, "p_value": p / 24, "p_adjusted": p}
        | {"significant": p < 0.05, "named": p < 0.05}
        for cause, effect, f, p in [
            ("social", "broadcast", 9, 0.012),
            ("broadcast", "social", 1, 1),
        ]
    ]
    verdict = {"verdict": "social forecasts broadcast"}
    replace_comparisons(studio.db, "", [(found | media | verdict | origin, lags)])
    for medium, other, lag in [
        ("social", "broadcast", 2),
        ("broadcast", "social", 2),
        ("broadcast", None, None),
    ]:
        classifier = {
            **{"topic": "police", "medium": medium, "side_a": "cnn", "side_b": "foxnews"},
            **{"keyword": lag and "police", "grain": "month", "lag": lag, "other_medium": other},
            **{"leads": medium == "social", "other_sides": sides, "balanced_accuracy": 0.731},
            **{"series_ids": [1], "mentions": 6, "settings": {}, **origin},
        }
        words = [
            {"method": "integrated_gradients", "side": "cnn", "rank": at, "word": word, "score": 1}
            for at, word in enumerate(["reform", f"{medium}-only"])
        ]
        save_classifier(studio.db, classifier, words, None)

    soup = page(studio, subject=POLICE)
    assert texts(page(studio), "#leads .answer") == [
        "On “police”, social forecasts broadcast by 2 months in divergence "
        "(cnn and foxnews, adjusted p = 0.012)."
    ]
    assert rows(soup, "#lags-1") == [["2", "1.00", "0.042", "1.000", "9.00", "< 0.001", "0.012 ✓"]]
    assert texts(soup, "#leads .shared") == ["reform", "reform"]
    assert texts(soup, "#words .chips li") == ["reform", "broadcast-only", "no word stands out"]
    assert "73.1%" in texts(soup, "#words")[0]

    studio.db.execute("UPDATE comparisons SET measure = 'attention'")
    for line in texts(page(studio), "#leads .answer") + texts(
        page(studio, subject=POLICE), "#leads .test, #leads summary"
    ):
        assert "share of attention" in line


@pytest.fixture
def keeper(studio):
    return Keeper(studio.db, studio.url)


def say(keeper, day, side, mentions, words=1000, **fields):
    """A show of so many words for each count of mentions."""
    time = datetime(2019, 6, day, tzinfo=UTC)
    texts = [" ".join(["police"] * count + ["rain"] * (words - count)) for count in mentions]
    given = {"time": time, "source": side, "lang": "en", **fields}
    shows = [record(x, id=f"{day} {n}", show=f"{n}", **given) for n, x in enumerate(texts)]
    keeper.put(shows, regard=False)


def test_attention_is_one_sentence_with_the_higher_rate_first_or_the_reason_for_none(keeper):
    def shown():
        keeper.run_jobs()
        soup = page(keeper, subject=POLICE, grain="day")
        table = [
            *csv.DictReader(StringIO(chart_file(drawing(keeper, "attention"), "csv").decode()))
        ]
        return texts(soup, "#attention .answer"), {x: [row[x] for row in table] for x in table[0]}

    say(keeper, 1, "cnn", [2, 2, 2, 0])
    say(keeper, 1, "foxnews", [4, 5, 3])
    say(keeper, 2, "cnn", [0])
    say(keeper, 2, "foxnews", [0])
    [sentence], drawn = shown()
    [(low, high)] = keeper.query("SELECT low, high FROM polarwatch.attention WHERE grain = 'day'")
    assert sentence.startswith(
        f"On 2019-06-01, foxnews used “police” 2.7 times as often as cnn ({1 / high:.2g} to "
        f"{1 / low:.1f}): 40 against 15 mentions per 10,000 words, of 3,000 and 4,000 words."
    )
    assert sentence.endswith("no clear gap") == (high >= 1)
    assert (drawn["rate_cnn"], drawn["rate_foxnews"]) == (["15", "0"], ["40", "0"])
    assert drawn["words_cnn"] == ["4000", "1000"]
    assert "had 12 and 30 mentions per 10,000 words" in findings(keeper.db, "attention")[0]

    say(keeper, 4, "cnn", [1])
    say(keeper, 4, "foxnews", [0])
    say(keeper, 5, "cnn", [1], filtered=True)
    sentences, drawn = shown()
    assert sentences == [
        "On 2019-06-05 “police” has no rate, because the records were chosen by keyword.",
        "On 2019-06-04, cnn used “police” and foxnews did not: 10 against 0 mentions per 10,000 "
        "words, of 1,000 and 1,000 words. too little data",
    ]
    crosses, cnn, _ = plotted(drawing(keeper, "attention")().figure.axes[0])
    assert {day.day: rate for day, rate in cnn.items()} == {1: 15, 2: 0, 4: 10}
    assert list(crosses) == [date(2019, 6, 5)]
    assert "no rate in 2019-06, because the records" in findings(keeper.db, "attention")[0]


def test_rates_and_word_counts_are_rounded_for_print():
    rates = map(numbers.rounded, [1240.4, 31.2, 2.14, 0.0432, 0])
    assert list(rates) == ["1,240", "31", "2.1", "0.043", "0"]
    assert numbers.both_counts(1_210_000, 880_000) == "1.2 and 0.9 million"
    assert numbers.both_counts(1_210_000, 8_000) == "1,210,000 and 8,000"


def test_history_that_is_being_filled_in_and_mentions_that_are_set_aside_are_told_of(keeper):
    say(keeper, 1, "cnn", [2], words=3)
    keeper.study = load_study(keywords=["rain"])
    keeper.put([], fill=False)
    soup = page(keeper)
    assert "“rain” in broadcast is still being filled in" in texts(soup, ".filling")[0]
    assert "being searched" in texts(soup, "#watched .empty")[0]
    assert texts(soup, "#set-aside")[0].startswith("2 set aside")
    keeper.run("study", "undo", "--yes")
    keeper.fill(regard=False)
    assert not page(keeper).select(".filling, #set-aside")


@pytest.mark.slow
def test_report_without_quotes_holds_no_passage_speaker_or_link(studio):
    studio.watch()
    studio.talk("police", range(8, 20))
    said, who = "{} were there at half past nine", {"url": "https://example.org/ann"}
    studio.talk("police", [0], apart=True, shows=9, text=said, **who)
    studio.talk("taxes", [0], shows=2, text="{} made looters rob shopkeepers")
    studio.run_jobs()
    telltales = ["half past nine", "example.org/ann", "looters", "<blockquote"]
    full, shared = (render_report(studio.db, quotes=quotes) for quotes in (True, False))
    assert [telltale for telltale in telltales if telltale in full] == telltales
    assert [telltale for telltale in telltales if telltale in shared] == []
    assert "Divergence spike" in shared
    assert "made-up encoder" in shared


def test_report_without_quotes_warns_of_a_gap_that_rests_on_one_speaker_it_does_not_name(studio):
    studio.watch()
    studio.talk("police", range(1, 5), shows=4, noise=0.1)
    studio.talk("police", range(5, 17), shows=1, noise=0.1, apart=True)
    studio.db.execute("UPDATE mentions SET show = 'Rant' WHERE time < %s", [studio.day(4)])
    studio.run_jobs()
    FRAMES.run(studio.db, on_demand=True)
    assert (
        "Without Rant, there is no clear gap." in texts(page(studio, subject=POLICE), "#summary")[0]
    )
    with live_site(studio.db) as site:
        shared = render_page(replace(site, quotes=False), {"subject": POLICE})
    assert ("Without one show or account, there is no" in shared, "Rant" in shared) == (True, False)


def test_a_private_account_is_not_named_even_by_its_pseudonym(studio):
    studio.watch()
    studio.talk("police", [0], shows=1, account="ann", url="https://example.org/ann")
    studio.db.execute("UPDATE mentions SET show = NULL")
    studio.run_jobs()
    assert set(texts(page(studio, subject=POLICE), "#latest figcaption bdi")) == {
        "a private account"
    }
    assert not re.search("anon-[0-9a-f]|example.org/ann", render_report(studio.db))


def test_latest_quotes_are_one_from_each_unit_and_those_with_regard_come_first(studio):
    studio.watch()
    studio.talk("police", [0, 1, 2], shows=1)
    studio.talk("police", [3], shows=4)
    studio.run_jobs()
    studio.db.execute("DELETE FROM mention_regard WHERE time >= current_date")
    studio.db.execute("UPDATE mentions SET show = 'one' WHERE time::date = %s", [studio.day(3)])

    def captions(*ages):
        return [f"{'one' if age == 3 else 0} · {studio.day(age)} 00:00 UTC" for age in ages] * 2

    assert texts(page(studio, subject=POLICE), "#latest figcaption") == captions(1, 2, 3)
    studio.db.execute("DELETE FROM mention_regard WHERE time::date = %s", [studio.day(1)])
    assert texts(page(studio, subject=POLICE), "#latest figcaption") == captions(2, 3, 0)


def test_sealed_periods_keep_their_scores_and_the_page_says_why_quotes_are_gone(studio):
    studio.watch()
    studio.talk("police", [800], apart=True, shows=6)
    save_setting(studio.db, MONTHS, "12")
    RETENTION.work(studio.db)
    soup = page(studio)
    assert texts(soup, "#ranking .badge")[0] == "apart"
    assert f"since {studio.today.year - 1}-{studio.today:%m}-01" in texts(soup, "#health li")[0]
    passages = page(studio, view="passages", subject=POLICE)
    assert "are sealed, and have no passages" in texts(passages, ".note")[-1]
    soup = page(studio, subject=POLICE, grain="day")
    assert texts(soup, "#divergence .answer")[0].startswith(f"On {studio.day(800)} the divergence")
    assert texts(soup, "#latest .empty") == ["No use of the keyword by this side is stored."] * 2
