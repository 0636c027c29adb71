from datetime import UTC, datetime

import pytest

from polarwatch.storage.offsets import OffsetRange, Partition, record_missed, record_read

pytestmark = pytest.mark.slow


def at(minute):
    return datetime(2024, 1, 1, 0, minute, tzinfo=UTC)


def read(db, first, end, **options):
    return record_read(
        db, [OffsetRange("a.posts", 0, first, end, at(first), at(end - 1))], **options
    )


def resume_at(db, offset, topic_id="first"):
    record_missed(db, {"live": [Partition("a.posts", 0, topic_id, offset, 99)]})


def gaps(db):
    columns = "first_offset, messages, sent_after, sent_before"
    return db.execute(f"SELECT {columns} FROM polarwatch.gaps ORDER BY 1").fetchall()


def test_missed_messages_are_recorded_once_with_their_times_and_cleared_if_read_later(db):
    resume_at(db, 0)
    assert read(db, 0, 10)
    assert read(db, 5, 8)  # a replay
    resume_at(db, 10)  # as when the group's own offsets have expired
    assert gaps(db) == []
    assert not read(db, 30, 35)
    for _ in range(2):
        resume_at(db, 30)
    assert read(db, 30, 35)
    assert read(db, 35, 40)
    assert gaps(db) == [(10, 20, at(9), at(30))]
    db.execute(
        "INSERT INTO series (keyword, medium, side, version) "
        "SELECT 'police', unnest('{social, broadcast}'::text[]), 'cnn', '1'"
    )
    outages = db.execute("SELECT medium, since, until FROM polarwatch.outages").fetchall()
    assert outages == [("social", at(9), at(30))]
    assert read(db, 10, 14)
    assert [gap[:2] for gap in gaps(db)] == [(14, 16)]
    assert read(db, 14, 30)
    assert gaps(db) == []


def test_offsets_that_held_no_message_are_not_missed_and_a_new_kafka_topic_starts_anew(db):
    resume_at(db, 0)
    assert read(db, 0, 10)
    assert read(db, 11, 50, skip=True)
    resume_at(db, 50)
    assert gaps(db) == []
    resume_at(db, 3, topic_id="second")
    assert gaps(db) == [(0, 3, None, None)]
