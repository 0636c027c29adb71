"""Which records are the same, and what a deletion or an edit removes, stored or in `analyze`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from harness import record
from keeper import analyzed, deleted, post

from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.posts import bluesky_records, twitter_records
from polarwatch.records import Rejected
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

CASES = Path(__file__).parents[1] / "cases"
NOON = datetime(2019, 6, 3, 12, tzinfo=UTC)


def read(*names):
    return list(read_files([CASES / name for name in names], ReadOptions()))


def assert_left(keeper, records, passages):
    """After the records, and after all of them again in reverse."""
    for batches in ([[one] for one in records], [records[::-1]]):
        for batch in batches:
            keeper.put(batch, regard=False)
        stored = keeper.query("SELECT passage FROM mentions ORDER BY time, passage")
        assert [row.passage for row in stored] == passages
    assert keeper.export() == analyzed(records, keeper.study)
    keeper.run("check")


def test_different_records_with_one_row_number_all_count(keeper):
    records = read("same-ids-jan.jsonl", "same-ids-feb.jsonl")
    assert_left(keeper, records, [one.text for one in records])
    assert [row["n_a"] for row in keeper.export()] == [3, 3]


def test_resend_or_correction_under_a_short_id_counts_once(keeper):
    first, other = record("the police shut the old bridge"), record("racism is up, say police")
    later = NOON + timedelta(days=90)
    copies = [record(one.text, time=later) for one in (first, other)]
    keeper.put([first, other, *copies, record("the police closed the old bridge")])
    assert [(row["keyword"], row["n_a"]) for row in keeper.export()] == [
        ("police", 2),
        ("racism", 1),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_deletion_finds_a_short_id_in_a_table_and_spares_other_accounts(keeper, order, tmp_path):
    other = tmp_path / "other.csv"
    other.write_text("id,time,source,account,text\n4711,2021-04-01,twitter,bo,@CNN police stay\n")
    records = read("short-id.csv", other, "short-id-deleted.csv")[::order]
    assert_left(keeper, records, ["police stay"])


def test_forget_finds_a_short_id_in_a_table(keeper):
    keeper.put(read("short-id.csv"))
    assert "removed: 1." in keeper.run("forget", "--source", "twitter", "--post", "4711")
    keeper.put(read("short-id.csv"))
    assert "zebrafish" not in keeper.everything()
    assert not keeper.query("SELECT FROM ledger")


def test_deletion_with_a_rounded_id_is_refused(tmp_path):
    (table := tmp_path / "posts.csv").write_text(
        "id,time,source,text,deleted\n1.2E+18,2021-04-01,twitter,,true\n"
    )
    [item] = read(table)
    assert isinstance(item, Rejected)
    assert "rounded" in item.reason


def test_table_with_an_author_column_is_personal(keeper, tmp_path):
    rows = [
        f"2021-04-0{n + 1},{side},{author},https://example.org/{n},police story {n}"
        for n, (side, author) in enumerate([("a", "Whisperer"), ("a", "Whisperer"), ("b", "Kim")])
    ]
    (table := tmp_path / "posts.csv").write_text("\n".join(["date,source,Author,url,text", *rows]))
    keeper.study = load_study(keywords="police", sides="a,b")
    keeper.put(read(table))
    assert keeper.query("SELECT count(*), count(DISTINCT unit) AS units FROM mentions") == [(3, 2)]
    assert "whisperer" not in keeper.everything()
    assert "example.org" not in keeper.everything()


def event(minute, did="did:plc:ann", **fields):
    time = int((NOON + timedelta(minutes=minute)).timestamp() * 10**6)
    return bluesky_records({"did": did, "time_us": time, **fields}, "here")


def skeet(minute, key, text, operation="create", **more):
    words = {"text": text, "reply": {"parent": {"uri": "at://cnn/app.bsky.feed.post/1"}}}
    commit = {"collection": "app.bsky.feed.post", "operation": operation, "rkey": key}
    return event(minute, kind="commit", commit=commit | {"record": words}, **more)


@pytest.mark.parametrize("order", [1, -1])
def test_deleted_bluesky_account_loses_the_posts_that_it_had_made(keeper, order):
    def inactive(minute, status, **more):
        return event(minute, kind="account", account={"active": False, "status": status}, **more)

    records = [
        *skeet(0, "a", "the police have my secret"),
        *skeet(1, "a", "the police are here", did="did:plc:bob"),
        *inactive(2, "deleted"),
        *inactive(3, "deactivated", did="did:plc:bob"),
        *skeet(4, "b", "back again, police"),
    ]
    assert_left(keeper, records[::order], ["the police are here", "back again, police"])
    assert "secret" not in keeper.everything()


@pytest.mark.parametrize("order", [1, -1])
def test_edit_replaces_its_post_even_if_it_has_no_keyword(keeper, order):
    def tweet(number, text):
        fields = {"id": str(10**18 + number), "text": f"@CNN {text}"}
        fields |= {"edit_history_post_ids": [str(10**18 + 1)], "created_at": f"2019-07-0{number}"}
        return twitter_records({"data": fields}, "here")

    records = [
        *skeet(0, "a", "the police have my secret"),
        *skeet(1, "b", "a secret about police"),
        *skeet(2, "a", "the police were kind", "update"),
        *skeet(3, "b", "never mind", "update"),
        *tweet(1, "secret police"),
        *tweet(2, "open police"),
    ]
    assert_left(keeper, records[::order], ["the police were kind", "open police"])
    assert "secret" not in keeper.everything()


def test_deletion_removes_an_edited_post_for_good(keeper):
    original = post(1, "ann", id="a-long-id-of-a-post")
    edit = original.model_copy(update={"is_edit": True, "time": original.time + timedelta(1)})
    assert_left(keeper, [original, deleted(original), edit], [])
