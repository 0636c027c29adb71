"""Every query, run as Grafana's role."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial

import psycopg
import pytest
from harness import record
from keeper import Keeper
from psycopg.conninfo import make_conninfo
from typer.testing import CliRunner

from polarwatch.alerts.operations import check_operations
from polarwatch.analysis.series import periods_touching, score_periods
from polarwatch.analysis.verdicts import verdicts
from polarwatch.cli import app
from polarwatch.ingest import synthetic
from polarwatch.jobs.attention import refresh_attention
from polarwatch.jobs.leads import refresh_leads
from polarwatch.jobs.regard import refresh_regard
from polarwatch.jobs.scores import refresh_scores
from polarwatch.periods import Grain, Period
from polarwatch.records import InputError, Rejected
from polarwatch.results import Score, Term
from polarwatch.storage.database import connect
from polarwatch.storage.health import save_heartbeat
from polarwatch.storage.jobs import recorded_run
from polarwatch.storage.leads import significant_leads
from polarwatch.storage.offsets import Partition, record_missed
from polarwatch.storage.rejects import insert_rejects
from polarwatch.storage.roles import ensure_reader_role
from polarwatch.storage.scores import replace_scores
from polarwatch.storage.stale import Input, take_days
from polarwatch.storage.sums import counted_vectors
from polarwatch.storage.words import save_classifier
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

NOW = datetime.now(UTC)
TODAY = NOW.date()
MIDNIGHT = NOW.replace(hour=0, minute=0, second=0, microsecond=0)
SPIKE_YEAR = str((TODAY - timedelta(4)).year)  # which holds most of it
HARBOR, SUMMIT = synthetic.SIDES
OUTAGE = "INSERT INTO past_outages VALUES ('captions <b>', 'broadcast', NULL, %s, %s)"


def is_needed(one):
    """The planted lead, and the planted spike in one medium with its baseline."""
    if "police" in one.id:
        return one.medium == "broadcast" and (NOW - one.time).days <= 100
    return "climate" in one.id and (TODAY - one.time.date()).days >= synthetic.SPIKE_DAYS


def score_by_week(db, keyword):
    """The scores job, but for its days and rolling windows, which take too long."""
    db.execute("DELETE FROM stale_work WHERE job = 'spikes' AND keyword = %s", [keyword])
    for medium in synthetic.MEDIA:
        days = take_days(db, "scores", Input.MENTIONS, medium, keyword, last=date.max)[keyword]
        periods = periods_touching(days, [Grain.WEEK, Grain.MONTH, Grain.YEAR])
        vectors_on = partial(counted_vectors, db, keyword, medium)
        scored = score_periods(keyword, medium, synthetic.SIDES, periods, days, vectors_on)
        replace_scores(db, keyword, medium, periods, scored)


def plant_words(db):
    """In place of the job that trains classifiers: a topic's, and one at each end of a lead."""
    lead = next(lead for lead in significant_leads(db) if lead.grain == "week")
    ends = [
        {"keyword": lead.keyword, "grain": "week", "lag": lead.lag, "leads": own == lead.cause}
        | {"medium": own.medium, "other_medium": other.medium, "other_sides": list(other.sides)}
        for own, other in ((lead.cause, lead.effect), (lead.effect, lead.cause))
    ]
    for subject in [{"medium": "broadcast"}, *ends]:
        row = {"topic": lead.keyword, "side_a": HARBOR, "side_b": SUMMIT, "series_ids": []}
        row |= {"mentions": 9, "settings": {}, "model": "", "study": "", "software": ""}
        words = [
            {"method": "log_odds", "side": SUMMIT, "rank": rank, "word": word, "score": 1}
            for rank, word in enumerate(["hoax", subject["medium"]], 1)
        ]
        save_classifier(db, row | subject, words, None)


def plant_terms_and_frames(site):
    month = Period.containing(Grain.MONTH, TODAY)
    figures = 9, 9, 1, 1, 0.1, 0, 1, 50, 0.01, True, 9, 9, 0.1
    names = {"tax": False, "help": True}
    terms = [
        Term(x, "broadcast", HARBOR, SUMMIT, *figures, general) for x, general in names.items()
    ]
    site.keep_terms(synthetic.STUDY, month, terms)
    site.keep_shares(synthetic.STUDY, {(month, side): [(1, 0.9)] for side in synthetic.SIDES})


def plant_faults(db):
    db.execute(OUTAGE, [NOW - timedelta(40), NOW - timedelta(39)])
    db.execute(
        "INSERT INTO feed_states (feed, medium, patience, longest_quiet, last_contact) "
        "VALUES ('x', 'social', '1 minute', '1 minute', now() - interval '1 hour')"
    )
    record_missed(db, {"live": [Partition("posts", 0, "id", next=40, end=50)]})
    insert_rejects(db, [Rejected(f"line {n}", "not JSON: x") for n in range(60)])
    for _ in range(3):
        with pytest.raises(ValueError, match="secret"), recorded_run(db, "scores"):
            raise ValueError("a secret")
    save_heartbeat(db, "a worker", "torch")
    check_operations(db, {}, {"software": "test"})


@pytest.fixture(scope="module")
def demo(shared_site):
    """The site, which also remembers what was firing on the eve of the spike."""
    site, eve = shared_site, TODAY - timedelta(synthetic.SPIKE_DAYS)
    records = list(filter(is_needed, synthetic.history(NOW)))
    site.store(one for one in records if one.time.date() <= eve)
    score_by_week(site.db, "climate change")
    site.test_for_spikes(eve)
    site.firing_before = site.firing()
    site.store(one for one in records if one.time.date() > eve)
    site.store([record("police spoke", time=NOW, source=side) for side in synthetic.SIDES])
    site.db.execute(  # rating a year of days takes too long
        "DELETE FROM stale_work WHERE job = 'attention' AND day < %s", [TODAY - timedelta(40)]
    )
    for job in (refresh_scores, refresh_attention, refresh_regard):
        job(site.db)
    site.test_for_spikes(TODAY)
    refresh_leads(site.db)
    plant_words(site.db)
    plant_terms_and_frames(site)
    plant_faults(site.db)
    return site


def alert_on_police(site):
    query = (
        "SELECT id::text FROM polarwatch.alerts WHERE (kind, keyword) = ('divergence', 'police')"
    )
    return site.db.execute(f"{query} AND state = 'open'").fetchone().id


def test_every_query_gives_rows_in_the_shape_that_its_panel_needs(demo):
    alert, years = alert_on_police(demo), {SPIKE_YEAR, str((TODAY - timedelta(50)).year)}
    views = [demo.view(keyword="police", alert=alert, period=year) for year in years]
    views += demo.view(keyword="climate change", grain="week"), demo.view(days=1)
    assert {key: one.fault for view in views for key, one in view.items() if one.fault} == {}
    assert [key for key in views[0] if not any(view[key].rows for view in views)] == [
        ("Rules", "Consumer lag")  # which has a test of its own
    ]


@pytest.mark.parametrize("grain", ["day", "week", "month", "year", "rolling30"])
def test_a_chart_shows_the_stored_scores(demo, grain):
    answers = demo.view(keyword="police", grain=grain, days=800)
    assert not any(answer.fault for answer in answers.values())
    drawn = {
        row["time"].astimezone(UTC).date(): (row["divergence"], row["low"], row["unfinished"])
        for row in answers["Keyword", "Divergence"].rows
        if row["divergence"] is not None or row["unfinished"] is not None
    }
    stored = demo.db.execute(
        "SELECT * FROM polarwatch.scores WHERE (keyword, grain) = ('police', %s) "
        "AND divergence IS NOT NULL",
        [grain],
    )
    assert drawn
    among_others = [
        (row["time"], row["value"])
        for row in answers["Overview", "Divergence by keyword"].rows
        if row["metric"] == "police"
    ]
    alone = [(row["time"], row["divergence"]) for row in answers["Keyword", "Divergence"].rows]
    has_a_finished_period = any(value is not None for _, value in alone)
    assert among_others == (alone if has_a_finished_period else [])
    assert drawn == {
        (s.last_day if grain == "rolling30" else s.first_day): (
            (s.divergence, s.low, None) if s.finished else (None, None, s.divergence)
        )
        for s in stored
    }


def test_spike_rules_fire_on_the_planted_spike_and_not_before(demo):
    def on_police(firing):
        titles = "Divergence spike", "Regard spike"
        return [t for t in titles for row in firing.get(t, []) if row.keyword == "police"]

    assert on_police(demo.firing_before) == []
    assert on_police(demo.firing()) == ["Divergence spike", "Regard spike"]


def test_a_rules_link_opens_the_words_and_quotes_of_its_alert(demo):
    [row] = [row for row in demo.firing()["Divergence spike"] if row.keyword == "police"]
    answers = demo.view(alert=row.alert)
    assert answers["Evidence", "Words"].values("side") == [HARBOR, SUMMIT]
    assert all("police" in quote for quote in answers["Evidence", "Quotes"].values("quote"))
    tests = answers["Evidence", "The tests around it"]
    assert max(tests.values("strength")) > 1
    assert tests.values("change") == [
        "widened" if x > 0 else "narrowed" for x in tests.values("by")
    ]


def test_operational_rules_fire_and_a_job_error_is_not_quoted(demo):
    assert {"Silent feed", "Many rejects", "Job in trouble"} <= demo.firing().keys()
    assert demo.view()["Health", "Jobs"].values("outcome") == ["ValueError"]


def test_messages_that_kafka_dropped_are_listed_and_fire_a_rule(demo):
    assert demo.view()["Health", "Missed messages"].values("messages") == [40]
    assert "Missed messages" in demo.firing()


def test_the_graph_has_one_side_tell_of_harm_and_the_other_of_help(demo):
    answers = demo.view(keyword="police", period=SPIKE_YEAR)
    for side, verb in (("side_a", "harms"), ("side_b", "helps")):
        title = f"Who harms and who helps, as ${{{side}}} tells it"
        nodes, edges = (answers["Regard", f"{title} ({part})"] for part in ("nodes", "edges"))
        assert set(edges.values("mainstat")) == {verb}
        assert {*edges.values("source"), *edges.values("target")} == set(nodes.values("id"))


def test_the_planted_lead_is_shown_first_and_fires_only_once_announced(demo):
    answers = demo.view(keyword="climate change", grain="week")
    title = "Lead, lag and words"
    assert answers[title, "Who leads"].rows[0]["verdict"].startswith("broadcast")
    assert set(answers[title, "Who leads"].values("measure")) == {
        "divergence",
        "share of attention",
    }
    words = answers[title, "Words behind a lead"].values("words")
    assert words == ["hoax*, broadcast", "hoax*, social"]
    assert {row["grain"] for row in answers[title, "Every lag"].rows} == {"week"}
    by_month, linked = (
        demo.view(days=1, keyword="climate change", grain=grain)[title, "Every lag"].rows
        for grain in ("month", "year")
    )
    assert linked == by_month != answers[title, "Every lag"].rows
    for announced in (None, NOW):
        demo.db.execute("UPDATE raised_alerts SET announced = %s WHERE kind = 'lead'", [announced])
        assert ("New lead" in demo.firing()) == bool(announced)


def test_the_check_command_passes_and_names_a_query_that_the_role_cannot_run(site):
    settings = {
        "POLARWATCH_DATABASE": site.url,
        "POLARWATCH_GRAFANA_ROLE": site.role,
        "POLARWATCH_GRAFANA_PASSWORD": site.password,
    }
    result = CliRunner().invoke(app, ["grafana", "check"], env=settings)
    assert result.exit_code == 0, result.stdout
    site.db.execute(f"REVOKE SELECT ON polarwatch.jobs FROM {site.role}")
    result = CliRunner().invoke(app, ["grafana", "check"], env=settings)
    assert result.exit_code == 1
    assert "permission denied for view jobs" in result.stdout


def test_rules_tell_a_dead_monitor_from_a_stuck_or_a_quiet_one(site):
    def sample(minutes_ago, waiting):
        site.db.execute(
            "INSERT INTO lag_samples SELECT now() - %s, unnest('{live, backfill}'::text[]), 9, %s",
            [timedelta(minutes=minutes_ago), waiting],
        )
        check_operations(site.db, {}, {"software": "test"})
        return list(site.firing())

    assert list(site.firing()) == ["polarwatch is down"]
    sample(11, 9)
    assert "polarwatch is down" in sample(6, 9)
    assert sample(0, 9) == ["Consumer lag"]
    assert sample(0, 0) == []


def test_unfinished_thin_silent_lost_and_sealed_days_all_differ_from_zero(site):
    """Also with names that SQL, and Grafana's way of quoting, could trip on."""
    keyword, sides = 'the "wall\'s"', ["o'brien", 'b "c"']
    shows = {5: 4, 4: 1, 1: 4, 0: 4}  # by days ago; nothing on days 3 and 2
    site.store(
        [
            record(
                f"{keyword} story {age} {show} {len(side)}",
                id=f"{age}-{show}",
                time=MIDNIGHT - timedelta(age),
                source=side,
                show=str(show),
            )
            for age, count in shows.items()
            for show in range(count)
            for side in sides
        ],
        load_study(keywords=[keyword], sides=sides),
    )
    refresh_scores(site.db)
    site.db.execute(OUTAGE, [MIDNIGHT - timedelta(2), MIDNIGHT - timedelta(1)])

    answers = {name: a for (at, name), a in site.view(5, grain="day").items() if at == "Keyword"}

    states = ["scored", "too little data", "no mentions", "outage", "scored", "unfinished"]
    assert answers["Coverage"].values("coverage") == states
    chart = answers["Divergence"]
    assert [one is not None for one in chart.values("divergence")] == [1, 0, 0, 0, 1, 0]
    assert [one is not None for one in chart.values("unfinished")] == [0, 0, 0, 0, 0, 1]
    assert answers["Mentions"].values("value")[::2] == [4, 1, 0, None, 4, 4]
    assert answers["Outages (annotation)"].values("text") == ["Outage of captions &lt;b>"]
    assert answers["Unfinished (annotation)"].values("time") == [MIDNIGHT]
    assert answers["What ${side_b} is saying"].rows[0]["quote"].startswith(keyword)

    site.db.execute("INSERT INTO seals VALUES (%s, %s, '{}')", [TODAY - timedelta(2)] * 2)
    sealed = site.view(5, grain="day")
    states[2] = "sealed with no score"
    assert sealed["Keyword", "Coverage"].values("coverage") == states
    assert sealed["Keyword", "Mentions"].values("value")[::2] == [4, 1, None, None, 4, 4]


def test_rates_their_ratio_and_the_words_behind_them_are_drawn(site):
    mentions = {  # of each show, by days ago
        4: {"cnn": [1, 2, 3], "foxnews": [1, 1, 1, 0]},
        3: {"cnn": [0], "foxnews": [0]},
        1: {"cnn": [1], "foxnews": [1]},  # chosen by keyword
        0: {"cnn": [3], "foxnews": [1]},
    }
    records = [
        record(text, id=f"{age} {show}", source=side, show=str(show), lang="en", **fields)
        for age, by_side in mentions.items()
        for fields in [{"time": MIDNIGHT - timedelta(age), "filtered": age == 1}]
        for side, counts in by_side.items()
        for show, count in enumerate(counts)
        for text in [" ".join(["police"] * count + ["rain"] * (100 - count))]
    ]
    Keeper(site.db, site.url).put(records, regard=False)
    refresh_scores(site.db)
    refresh_attention(site.db)

    answers = {name: a for (at, name), a in site.view(4, grain="day").items() if at == "Keyword"}

    rates, words = (
        answers[x].values("value") for x in ("Mentions per 10,000 words", "Total words")
    )
    assert (rates[::2], rates[1::2]) == ([200, None, None, None, 300], [75, None, None, None, 100])
    assert (words[::2], words[1::2]) == ([300, 100, None, 100, 100], [400, 100, None, 100, 100])
    first, *_, today = answers["Times as often: ${side_a} against ${side_b}"].rows
    assert first["low"] < first["ratio"] == pytest.approx(200 / 75)
    assert first["ratio"] < first["high"]
    assert (today["ratio"], today["unfinished"]) == (None, 3)
    [unrated] = answers["Periods without a rate"].rows
    assert (unrated["reason"], unrated["periods"]) == ("the records were chosen by keyword", 1)
    windows = site.view(4, grain="rolling30")["Keyword", "Total words"].values("value")
    assert windows[::2] == [300, 400, 400, 500, 600]


def test_the_role_reads_every_view_present_and_future_and_nothing_else(site):
    site.db.execute("CREATE VIEW polarwatch.later AS SELECT * FROM settings")
    site.reader.execute("SET default_transaction_read_only = off")  # grants alone must hold
    for view in site.db.execute("SELECT viewname FROM pg_views WHERE schemaname = 'polarwatch'"):
        site.reader.execute(f"SELECT * FROM polarwatch.{view.viewname}")
    for refused in (
        "SELECT * FROM polarwatch_store.mentions",
        "DELETE FROM polarwatch.rejects",
        "CREATE TABLE polarwatch.mine ()",
        "CREATE TABLE public.mine ()",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            site.reader.execute(refused)


def test_the_roles_password_can_be_renewed_but_no_other_roles(site):
    ensure_reader_role(site.db, site.role, "another")
    connect(make_conninfo(site.url, user=site.role, password="another")).close()
    with pytest.raises(InputError, match="password authentication failed"):
        connect(make_conninfo(site.url, user=site.role, password=site.password))
    site.db.execute(f"COMMENT ON ROLE {site.role} IS 'somebody else'")
    with pytest.raises(InputError, match="not one that polarwatch made"):
        ensure_reader_role(site.db, site.role, "a third")


def test_overview_gives_the_verdicts_that_the_page_would(site):
    p_values = [0.001, 0.012, 0.012, 0.03, 0.045, 0.2, 0.9]
    scores = [
        Score(f"word {n}", "broadcast", "", "a", "b", 9, 9, 0.2, 0.01, 0.1 - p, 0.1, p, 9, 8)
        for n, p in enumerate(p_values)
    ]
    scores[0] = replace(scores[0], low=-0.001)  # as the first release could seal it
    scores.append(replace(scores[1], keyword="word 9", low=None, high=None))
    month = Period.containing(Grain.MONTH, TODAY - timedelta(40))
    for score in scores:
        replace_scores(site.db, score.keyword, "broadcast", [month], [(month, score)])
    chosen = {"medium": "broadcast", "side_a": "a", "side_b": "b", "grain": "month"}
    rows = site.view(**chosen)["Overview", "Keywords ranked by divergence"].rows
    assert [(row["verdict"], row["p_adjusted"]) for row in rows] == [
        (verdict.label, pytest.approx(verdict.p_adjusted)) for verdict in verdicts(scores)
    ]
    assert [row["keyword"] for row in rows if row["verdict"] == "apart"] == ["word 1", "word 2"]
