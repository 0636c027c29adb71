"""Regard through real Kafka, real workers and the shipped model."""

import json
from dataclasses import replace
from functools import cache

import pytest
from harness import record, wait_for

from polarwatch.inference.backends import Backend
from polarwatch.inference.regard.scorer import load_scorer
from polarwatch.ingest.matching import Matcher
from polarwatch.offline import mention_regard
from polarwatch.records import InputError
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.settings import REGARD_MODEL, fix_identity
from polarwatch.streams.agents import regard
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import load_study

shipped = cache(load_scorer)


def mentions_in(*texts):
    return [mention for text in texts for mention in Matcher(load_study()).mentions(record(text))]


@pytest.mark.slow
def test_keyword_is_scored_at_its_place_in_the_respelled_passage():
    texts = "😀 #Healthcare is a disgrace, I say", "😀 health care is a disgrace, I say"
    far = "It rained. " * 70 + "Brave police saved the children."
    typed, plain, late = mention_regard.score(shipped(), mentions_in(*texts, far))
    assert typed.keyword == plain.keyword
    assert (typed.keyword.text, late.keyword.text) == ("health care", "police")
    assert typed.keyword.oppose_advocate < 0 < late.keyword.oppose_advocate
    for one in typed, late:
        mention = one.mention
        for text, spans in (
            (mention.passage.text, one.in_passage),
            (mention.record.text, one.in_record),
        ):
            assert spans
            assert all(text[span.start : span.end] == span.text for span, _ in spans)


@pytest.mark.slow
def test_short_record_is_read_once_however_many_mentions_it_has():
    read = []

    def counting(texts):
        read.extend(texts)
        return shipped().runner(texts)

    mentions = mentions_in("police say racism is not what police stand for")
    scored = mention_regard.score(replace(shipped(), runner=counting), mentions)
    assert sorted(one.keyword.start for one in scored) == [0, 11, 30]
    assert len(read) == 1


@pytest.mark.slow
def test_worker_with_another_model_is_refused(one_database_url, monkeypatch):
    asked = []
    monkeypatch.setattr(regard, "load_scorer", lambda *given: asked.append(given) or shipped())
    with connect(one_database_url) as db:
        migrate(db)
        fix_identity(db, REGARD_MODEL, "regard-0123/fp32/window")
        with pytest.raises(InputError, match=r"regard-0123.*--no-regard"):
            regard.adopt_scorer(db, Backend.AUTO)
    assert asked == [(Backend.AUTO, None, "regard-0123/fp32/window")]


def test_matched_records_wait_for_a_worker_with_regard_which_holds_up_no_score(one_monitor):
    monitor = one_monitor
    records = [
        record("Brave police saved the children.", id="kind"),
        record("Brutal police thugs beat the children.", id="harsh", source="foxnews"),
        record("Police and immigrants met.", id="gone"),
    ]
    monitor.start_worker()
    monitor.send([*records, record("Nothing to see.", id="idle")], Lane.BACKFILL)
    monitor.drain()
    monitor.send([records[0], records[2].model_copy(update={"deleted": True})])
    monitor.drain()
    with monitor.broker.admin() as admin:
        assert monitor.broker.lag(admin, Lane.REGARD_BACKFILL) == 3
        assert monitor.broker.lag(admin, Lane.REGARD) == 1  # a copy is forwarded too
    assert "ready       yes" in monitor.run("status").stdout

    with connect(monitor.database_url) as other, other.transaction():
        other.execute("LOCK TABLE mention_regard")
        monitor.start("worker", "--regard")
        blocked = (
            "SELECT 1 FROM pg_locks WHERE relation = 'mention_regard'::regclass AND NOT granted"
        )
        wait_for(lambda: monitor.query(blocked))
        monitor.send([record("Racism is evil.", id="late")])
        wait_for(lambda: monitor.query("SELECT 1 FROM mentions WHERE record_id = 'late'"))
    monitor.drain()

    stored = monitor.query("SELECT record_id, model FROM record_regard ORDER BY 1")
    assert stored == [(name, shipped().identity) for name in ("harsh", "kind", "late")]
    police, _ = json.loads(monitor.run("export", "--table=regard_gaps", "--format=json").stdout)
    assert (police["keyword"], police["n_a"], police["n_b"]) == ("police", 1, 1)
    assert police["regard_b"] < 0 < police["regard_a"]
