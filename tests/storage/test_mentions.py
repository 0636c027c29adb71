from collections import Counter
from datetime import UTC, datetime, timedelta
from zlib import crc32

import numpy as np
import pytest
from harness import record
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from storing import counted_mentions, store

from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.fill import Filler
from polarwatch.jobs.scores import SCORES, refresh_scores
from polarwatch.periods import Grain, latest_day
from polarwatch.records import InputError
from polarwatch.storage.audit import audit
from polarwatch.storage.scores import read_scores
from polarwatch.storage.studies import StudyChanged, adopt_study
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

STUDY = load_study()
START = datetime(2019, 6, 28, tzinfo=UTC)


def vector_of(mention):
    seed = crc32(f"{mention.record.id} {mention.ordinal}".encode())
    vector = np.random.default_rng(seed).normal(size=4).astype(np.float32)
    return vector / np.linalg.norm(vector)


def put(db, records, study=STUDY, encoder="an encoder"):
    adopt_study(db, study)
    Filler(encoder, lambda passages: np.eye(4)[[0] * len(passages)], list).fill(db)
    mentions = [mention for one in records for mention in Matcher(study).mentions(one)]
    embedded = [(mention, vector_of(mention)) for mention in mentions]
    store(db, study, encoder, embedded, [one for one in records if one.deleted])


def scored(db, grain=Grain.MONTH):
    refresh_scores(db)
    return [(row.keyword, row.period, row.n_a, row.n_b) for row in read_scores(db, grain)]


@st.composite
def deliveries(draw):
    """Records close enough to repeat one another, delivered in any order and batches, with
    copies and deletions."""
    records = [
        record(
            draw(st.sampled_from(["police came", "Police came!", "police, police, police left"])),
            id=name,
            time=START
            + timedelta(hours=draw(st.sampled_from([0, 1, 47, 48, 49, 96, 97, 98, 146, 200]))),
            source=draw(st.sampled_from(["cnn", "cnn", "cnn", "foxnews"])),
        )
        for name in draw(st.sets(st.sampled_from([*"aBcDéZ", "10", "9"]), min_size=2))
    ]
    some = st.lists(st.sampled_from(records), max_size=3)
    deletions = [one.model_copy(update={"deleted": True}) for one in draw(some)]
    sent = draw(st.permutations(records + draw(some) + deletions))
    size = draw(st.integers(1, 5))
    return [sent[start : start + size] for start in range(0, len(sent), size)]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(batches=deliveries())
def test_sums_follow_the_repeat_rule_whatever_the_delivery(db, batches):
    sent = [one for batch in batches for one in batch]
    matcher, deleted = Matcher(STUDY), {one.id for one in sent if one.deleted}
    alive = [m for one in set(sent) if one.id not in deleted for m in matcher.mentions(one)]
    counted = []
    for m in sorted(alive, key=lambda m: (m.record.time, m.record.id)):
        if not any(
            (other.series, other.fingerprint) == (m.series, m.fingerprint)
            and other.record != m.record
            and m.record.time - other.record.time <= timedelta(hours=48)
            for other in counted
        ):
            counted.append(m)
    assert set(counted_mentions(sent, matcher)) == set(counted)
    expected = {}
    for m in counted:
        day = m.record.time.date()
        for period in ("day", day), ("month", day.replace(day=1)):
            expected.setdefault((m.series.side, *period), []).append(vector_of(m))

    with db.transaction(force_rollback=True):
        for batch in batches:
            put(db, batch)
        sums = db.execute(
            "SELECT side, grain, first_day, n, total FROM sums JOIN series ON id = series_id"
        ).fetchall()
        assert db.execute("SELECT count(*) FROM mentions").fetchone() == (len(alive),)
    assert {row[:3]: row.n for row in sums} == {key: len(v) for key, v in expected.items()}
    for row in sums:
        assert row.total == pytest.approx(np.sum(expected[row[:3]], 0, dtype=float), abs=1e-12)


def test_slogan_counts_in_every_month_and_a_re_air_counts_once(db):
    first = datetime(2019, 1, 1, 9, tzinfo=UTC)
    slogans = [record("back the police", id=n, time=first + timedelta(n)) for n in range(365)]
    re_airs = [
        record("racism again", id=f"show{n}", time=first + timedelta(days=30, hours=hours))
        for n, hours in enumerate([0, 6, 24, 47])  # from January into February
    ]
    for part in (slogans[200:], re_airs, slogans[:200:2], slogans[1:200:2]):
        put(db, part)
    every_third_day = Counter(f"{one.time:%Y-%m}" for one in slogans[::3])
    assert len(every_third_day) == 12
    assert scored(db) == [
        *(("police", month, count, 0) for month, count in every_third_day.items()),
        ("racism", "2019-01", 1, 0),
    ]
    assert all(finding.is_sound for finding in audit(db))


def test_record_resent_with_another_time_counts_once(db):
    put(db, [record(), record(time=START)])
    put(db, [record(time=START + timedelta(days=90))])
    assert scored(db) == [("police", "2019-06", 1, 0)]


def test_late_record_and_deletion_change_their_own_periods(db):
    put(db, [record(time=START + timedelta(days=10))])
    assert scored(db) == [("police", "2019-07", 1, 0)]
    assert not SCORES.has_work(db)
    put(db, [record(id="late", source="foxnews")])
    assert scored(db) == [("police", "2019-06", 0, 1), ("police", "2019-07", 1, 0)]
    assert scored(db, Grain.WEEK) == [("police", "2019-W23", 0, 1), ("police", "2019-W28", 1, 0)]
    assert len(scored(db, Grain.ROLLING)) == 60
    put(db, [record(deleted=True)])
    assert scored(db) == [("police", "2019-06", 0, 1)]
    assert scored(db, Grain.YEAR) == [("police", "2019", 0, 1)]


def test_rolling_window_moves_on_when_no_record_comes(db, monkeypatch):
    today = latest_day()
    put(db, [record(time=datetime.now(UTC) - timedelta(days=3))])
    assert scored(db, Grain.ROLLING)[-1] == ("police", str(today), 1, 0)
    later = today + timedelta(5)
    for module in ("periods", "jobs.scores"):
        monkeypatch.setattr(f"polarwatch.{module}.latest_day", lambda: later)
    assert scored(db, Grain.ROLLING)[-1] == ("police", str(later), 1, 0)


def test_replay_fills_in_a_keyword_added_later_and_leaves_the_rest(db):
    both = record("police and taxes")
    put(db, [both], load_study(keywords=["police"]))
    put(db, [both], load_study(keywords=["police", "taxes"]))
    assert scored(db) == [("police", "2019-06", 1, 0), ("taxes", "2019-06", 1, 0)]


def test_nothing_is_stored_under_a_study_that_has_been_replaced(db):
    put(db, [record()])
    put(db, [record("police left", id="2", source="foxnews")], load_study(keywords=["police"]))
    with pytest.raises(StudyChanged):
        store(db, STUDY, "an encoder", [], [record(deleted=True)])
    assert scored(db) == [("police", "2019-06", 1, 1)]


def test_second_encoder_is_refused_and_its_mentions_are_not_stored(db):
    put(db, [record()])
    with pytest.raises(InputError, match="filled by the encoder 'an encoder'"):
        put(db, [record("police left", id="2")], encoder="another")
    assert scored(db) == [("police", "2019-06", 1, 0)]
