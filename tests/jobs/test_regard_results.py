"""From planted spans to the views, on a real database."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from statistics import fmean, median
from zlib import crc32

import numpy as np
import pytest
from harness import record
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from storing import counted_mentions, store
from typer.testing import CliRunner

from polarwatch.analysis.regard_spans import target_of
from polarwatch.cli import app
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.fill import Filler
from polarwatch.jobs.regard import REGARD, refresh_regard
from polarwatch.periods import latest_day
from polarwatch.records import InputError, Span
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.regard import Regard, store_regard, unscored
from polarwatch.storage.studies import StudyChanged, adopt_study, require_study
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

STUDY = load_study()
START = datetime(2019, 12, 29, tzinfo=UTC)
PLANTED = {"they": (-0.5, -0.5, 0), "us": (0.5, 0, -0.5), "police": (0, 0, 0)}


def spans_in(text):
    found = re.finditer(rf"\b({'|'.join(PLANTED)})\b", text)
    spans = [Span(*word.span(), word[0], "character", *PLANTED[word[0]]) for word in found]
    return [(span, target_of(span, text)) for span in spans]


def stance(mention):
    lean = 0.5 if mention.series.side == "cnn" else -0.25
    return lean + crc32(f"{mention.record.id} {mention.ordinal}".encode()) % 16 / 64


def mentions_in(records, study=STUDY):
    return [mention for one in records for mention in Matcher(study).mentions(one)]


def planted(mention):
    passage = mention.passage
    keyword = Span(passage.start, passage.end, "", "topic", stance(mention), 0, 0)
    return Regard(mention, keyword, spans_in(passage.text), spans_in(mention.record.text))


def embed(db, records, study=STUDY):
    adopt_study(db, study)
    embedded = [(mention, np.ones(1, np.float32)) for mention in mentions_in(records, study)]
    store(db, study, "an encoder", embedded, [one for one in records if one.deleted])


def regard(db, records, model="a model"):
    store_regard(db, model, [planted(mention) for mention in mentions_in(records)])


def put(db, records):
    embed(db, records)
    regard(db, records)
    refresh_regard(db)


def rows(db, columns, view, where="true"):
    query = f"SELECT {columns} FROM polarwatch.regard_{view} WHERE {where} ORDER BY {columns}"
    return db.execute(query).fetchall()


def deleted(one):
    return one.model_copy(update={"deleted": True})


def quarrel(count=30):
    """One side says "they hurt us" of the police; the other only names them."""
    texts = {"cnn": "police {} say they hurt us", "foxnews": "police {} came"}
    return [
        record(text.format(n), id=str(n), source=source, show=f"show {n}")
        for n in range(count)
        for source, text in texts.items()
    ]


@st.composite
def deliveries(draw):
    """Records that may repeat one another, in any order, with copies and deletions. Each is
    embedded, and at some later step has its regard stored."""
    texts = ["police hurt us", "they call police and police come", "immigrants and police, they"]
    records = [
        record(
            draw(st.sampled_from(texts)),
            id=name,
            time=START + timedelta(hours=draw(st.sampled_from([0, 47, 49, 73, 96]))),
            source=draw(st.sampled_from(["cnn", "cnn", "foxnews"])),
        )
        for name in draw(st.sets(st.sampled_from("abcdef"), min_size=3))
    ]
    some = st.lists(st.sampled_from(records), max_size=2)
    sent = draw(st.permutations(records + draw(some) + list(map(deleted, draw(some)))))
    return [(one, draw(st.booleans()), draw(st.booleans())) for one in sent]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=deliveries())
def test_results_match_a_recount_whatever_the_order_of_copies_and_deletions(db, steps):
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'polarwatch_store'"
    kept = "'migrations', 'settings', 'job_inputs'"
    for (table,) in db.execute(f"{tables} AND tablename NOT IN ({kept})"):
        db.execute(f"DELETE FROM {table}")
    waiting = []
    for one, regard_catches_up, job_runs in steps:
        embed(db, [one])
        waiting.append(one)
        if regard_catches_up:
            regard(db, waiting)
            waiting = []
        if job_runs:
            refresh_regard(db)
    regard(db, waiting)
    refresh_regard(db)

    sent = [one for one, *_ in steps]
    counted = counted_mentions(sent, Matcher(STUDY))
    stances, records = defaultdict(list), defaultdict(set)
    for mention in counted:
        keyword, side, time = mention.series.keyword, mention.series.side, mention.record.time
        for period in f"{time:%Y}", f"{time:%Y-%m}":
            stances[keyword, period, side].append(stance(mention))
            records[keyword, period, side].add(mention.record)
            records["*", period, side].add(mention.record)
    gaps = rows(db, "keyword, period, n_a, regard_a, n_b, regard_b", "gaps", "grain ~ 'year|month'")
    assert {
        (row.keyword, row.period, side): (n, pytest.approx(mean))
        for row in gaps
        for side, n, mean in (("cnn", *row[2:4]), ("foxnews", *row[4:]))
        if n
    } == {key: (len(values), fmean(values)) for key, values in stances.items()}
    assert {row[:2] for row in gaps} == {key[:2] for key in stances}
    words = {
        key: Counter(re.findall(r"\w+", " ".join(x.text for x in held)))
        for key, held in records.items()
    }
    rates = rows(db, "keyword, period, side, hits, spans", "rates", "label = 'oppose'")
    assert {row[:3]: row[3:] for row in rates} == {
        key: (said["they"], sum(said[word] for word in PLANTED)) for key, said in words.items()
    }
    alive = {one.id for one in sent} - {one.id for one in sent if one.deleted}
    for table in "record_regard", "mention_regard":
        assert {row[0] for row in db.execute(f"SELECT record_id FROM {table}")} == alive
    assert not REGARD.has_work(db)


def test_planted_difference_shows_in_every_view_and_leaves_with_its_records(db):
    records = quarrel()
    put(db, records)
    month = "keyword = 'police' AND period = '2019-06'"
    ((gap, low, high, significant),) = rows(db, "gap, low, high, significant", "gaps", month)
    assert low < 0.75 < high < low + 0.5
    assert gap == pytest.approx(0.75)
    assert significant
    assert Counter(row.grain for row in rows(db, "grain", "gaps")) == {
        **dict.fromkeys(["day", "week", "month", "year"], 1),
        "rolling30": 30,
    }
    assert rows(db, "side, rate", "rates", f"{month} AND label = 'harmful'") == [
        ("cnn", pytest.approx(1 / 3)),
        ("foxnews", 0),
    ]
    shown = "hits_a, spans_a, hits_b, spans_b"
    assert rows(db, shown, "patterns", f"{month} AND pattern = 'oppose and them'") == [
        (30, 90, 0, 30)
    ]
    assert rows(db, "target, spans_a, spans_b, difference", "targets", month) == [
        ("police", 30, 30, pytest.approx(0.75, abs=0.05))
    ]
    shown = "side, relation, actor, recipient, records, actor_regard, model"
    assert rows(db, shown, "pairs", month) == [
        ("cnn", "harm", "them", "me/us", 30, -0.5, "a model")
    ]

    put(db, list(map(deleted, records)))
    for view in "gaps", "rates", "patterns", "targets", "pairs", "quotes":
        assert rows(db, "keyword", view) == []


def test_keyword_is_a_target_even_in_records_in_which_the_tagger_finds_nothing(db):
    records = quarrel(20)
    embed(db, records)
    store_regard(db, "a model", [replace(planted(x), in_record=[]) for x in mentions_in(records)])
    refresh_regard(db)
    cnn = median(stance(one) for one in mentions_in(records) if one.series.side == "cnn")
    assert rows(db, "keyword, target, spans_a, median_a", "targets", "grain = 'month'") == [
        ("*", "police", 20, cnn),
        ("police", "police", 20, cnn),
    ]
    assert rows(db, "keyword", "rates") == []


def test_late_copy_takes_the_place_of_what_it_makes_a_repeat_even_before_it_is_scored(db):
    first = record("police hurt us", id="a", time=datetime(2019, 12, 31, 23, tzinfo=UTC))
    put(db, [record("police hurt us", id="b", time=first.time + timedelta(hours=2))])
    assert rows(db, "period", "rates", "grain = 'year' AND label = 'aided'") == [("2020",)] * 2
    embed(db, [first])
    refresh_regard(db)
    assert rows(db, "period", "rates") == rows(db, "period", "gaps") == []
    put(db, [first])
    assert rows(db, "period, n_a", "gaps", "grain = 'year'") == [("2019", 1)]


def test_job_rewrites_only_the_periods_and_keywords_that_changed(db):
    may = datetime(2019, 5, 1, tzinfo=UTC)
    put(db, [record("police, immigrants"), record("police left", id="2", time=may)])
    regard(db, [record("police, immigrants")])
    assert not REGARD.has_work(db)
    db.execute("UPDATE period_regard_rates SET model = 'old'")
    db.execute("UPDATE period_regard_gaps SET model = 'old'")
    put(db, [record("police ran", id="3")])
    rewritten = "model <> 'old' AND grain IN ('month', 'year')"
    expected = {("police", "2019"), ("police", "2019-06")}
    assert set(rows(db, "keyword, period", "gaps", rewritten)) == expected
    expected |= {("*", "2019"), ("*", "2019-06")}
    assert set(rows(db, "keyword, period", "rates", rewritten)) == expected


def test_rolling_window_moves_on_without_new_records(db):
    put(db, [record(time=datetime.now(UTC) - timedelta(1))])
    assert not REGARD.has_work(db)
    assert db.execute("SELECT day FROM stale_work WHERE job = 'regard'").fetchall() == [
        (latest_day() + timedelta(1),)
    ]


def test_copy_with_other_words_or_another_time_is_not_scored_beside_the_first(db):
    first = record("they called the police", id="an id too long for two records to share")
    copies = [
        record("police hurt us", id=first.id),
        record(first.text, id=first.id, time=first.time + timedelta(1)),
    ]
    embed(db, [first, *copies])
    [waiting], [mention] = unscored(db, [*copies, first, first]), mentions_in([first])
    assert replace(waiting, fingerprint=mention.fingerprint) == mention
    regard(db, [*copies, first])
    assert unscored(db, [first]) == []
    ((passage, spans),) = rows(db, "passage, spans", "quotes")
    assert [passage[span["start"] : span["end"]] for span in spans] == ["they", "police"]


def test_another_model_is_refused_and_another_study_sets_results_aside(db):
    put(db, [record()])
    embed(db, [record("police ran", id="2")])
    with pytest.raises(InputError, match="'a model'"):
        regard(db, [record("police ran", id="2")], model="another")
    adopt_study(db, load_study(keywords=["taxes"]))
    with pytest.raises(StudyChanged):
        require_study(db, STUDY)
    refresh_regard(db)
    assert rows(db, "keyword", "gaps") == rows(db, "keyword", "rates") == []
    adopt_study(db, STUDY)
    Filler("an encoder", list, list).fill(db)
    refresh_regard(db)
    assert rows(db, "n_a", "gaps", "grain = 'year'") == [(1,)]


def test_export_refreshes_and_prints_any_view(one_database_url, caplog):
    def export(*arguments):
        command = ["export", "--database", one_database_url, "--table", *arguments]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    with connect(one_database_url) as db:
        migrate(db)
        db.execute(
            "CREATE VIEW polarwatch.later AS SELECT * FROM (VALUES "
            "('b', 1.5, ARRAY['x'], NULL), ('=a', 2, ARRAY['é'], timestamptz '2019-06-03 12:00Z')"
            ') AS given (name, "order", list, time)'
        )
        assert export("later", "--format", "csv").splitlines() == [
            "name,order,list,time",
            '\'=a,2,"[""é""]",2019-06-03T12:00:00+00:00',
            'b,1.5,"[""x""]",',
        ]
        embed(db, [*quarrel(3), record("police wait", id="late")])
        regard(db, quarrel(3))
    (gap,) = json.loads(export("regard_gaps", "--period", "year", "--format", "json"))
    assert (gap["period"], gap["n_a"], gap["gap"]) == ("2019", 3, pytest.approx(0.75))
    assert "regard yet: 1\n" in caplog.text
    for arguments, message in {
        ("mentions; --",): "Choose from: .* regard_pairs",
        ("later", "--period", "day"): "not kept by period",
        ("regard_pairs", "--period", "day"): "by month and by year",
    }.items():
        with pytest.raises(InputError, match=message):
            export(*arguments)
