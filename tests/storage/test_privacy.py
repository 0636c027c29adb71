from datetime import UTC, datetime, timedelta

import pytest
from harness import record
from keeper import Keeper, analyzed, deleted, post

from polarwatch.jobs.cleanup import TOMBSTONES
from polarwatch.periods import Grain
from polarwatch.records import InputError, Rejected
from polarwatch.storage import tombstones
from polarwatch.storage.pseudonyms import Pseudonyms
from polarwatch.storage.rejects import insert_rejects
from polarwatch.study import Public

pytestmark = pytest.mark.slow

LINK = "https://example.org/status"


def quotes(keeper: Keeper):
    return keeper.query("SELECT record_id, account, url FROM polarwatch.quotes ORDER BY time")


def test_no_table_names_a_private_account_its_post_or_its_link(keeper):
    fields = {"to": "Bystander", "mentions": ["CNN", "Onlooker"], "url": LINK}
    keeper.put([post(1, "Whisperer", **fields), post(2, None, **fields), deleted(post(3, "Gone"))])
    keeper.run_jobs()
    held = keeper.everything()
    assert "they told us of police 1" in held
    for secret in ("whisperer", "bystander", "onlooker", "post1x", "post2x", "post3x", LINK):
        assert secret not in held
    assert [row["n_a"] for row in keeper.export("--table", "regard_gaps")] == [2]


def test_pseudonym_depends_on_the_key_and_not_on_the_spelling():
    one, other = Pseudonyms(b"1"), Pseudonyms(b"2")
    assert one.account("x", "@Ann") == one.account("x", "ann") != other.account("x", "ann")
    assert one.account("x", "ann") != one.account("y", "ann")


def test_outlets_and_listed_accounts_keep_their_names(keeper):
    public = Public(accounts=["@Senator"], sources=["congress"])
    keeper.study = keeper.study.model_copy(update={"public": public})
    keeper.put([
        record(id="turn", url=LINK),
        post(1, "senator", url=LINK),
        post(2, "FoxNews"),
        post(3, "member", source="congress"),
    ])  # fmt: skip
    assert quotes(keeper) == [
        ("turn", None, LINK),
        ("post1x", "senator", LINK),
        ("post2x", "FoxNews", None),
        ("post3x", "member", None),
    ]


def test_account_that_becomes_public_is_still_one_unit_and_counts_once(keeper):
    records = [post(n, "ab"[n % 2], to=("CNN", "FoxNews")[n // 4]) for n in range(8)]
    keeper.put(records[::3])
    keeper.study = keeper.study.model_copy(update={"public": Public(accounts=["a"])})
    keeper.put(records)
    assert keeper.export() == analyzed(records, keeper.study)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("accounts", {"account": "someone"}),
        ("show-days", {"account": "someone", "show": "Call-in"}),
        ("pages", {"url": LINK}),
        ("hours", {}),
    ],
)
def test_kind_of_a_private_unit_is_known_behind_its_pseudonym(keeper, kind, fields):
    keeper.put([record(medium="social", source="x", reply_to="CNN", **fields)], regard=False)
    assert keeper.query("SELECT left(unit, 5) FROM mentions") == [("anon-",)]
    assert [row["unit_kind"] for row in keeper.export()] == [kind]


def test_export_equals_analyze_when_private_posts_tie_for_first_copy(each_keeper):
    records = [
        post(
            n, f"user{n % 11}", f"police story {n % 18}", to, time=datetime(2019, 6, 3, tzinfo=UTC)
        )
        for n in range(60)
        for to in [("CNN", "FoxNews")[n % 2]]
    ]
    records += map(deleted, records[:20:3])
    for part in (records[30:60], records[:30], records[60:]):
        each_keeper.put(part, regard=False)
    for grain in (Grain.DAY, Grain.YEAR):
        (row,) = analyzed(records, each_keeper.study, grain)
        assert 0.001 < row["p_value"] < 1
        assert each_keeper.export("--period", grain) == [row]
    each_keeper.run("check")


def test_forgotten_account_leaves_no_text_and_no_replay_brings_it_back(each_keeper):
    keeper = each_keeper
    theirs = [post(n, "Whisperer", f"they hid a secret from us and police {n}") for n in range(2)]
    others = [post(n, f"user{n}") for n in range(2, 5)] + [post(5, "whisperer", source="other")]
    rejects = [
        Rejected("offset 1", "not JSON", b'{"account": "@WHISPERER", "text": "a secret, cut o'),
        Rejected("offset 2", "no time", b'{"account": "user2"}'),
    ]
    keeper.put(theirs + others)
    insert_rejects(keeper.db, rejects)
    keeper.db.execute(
        "WITH alert AS (INSERT INTO raised_alerts (kind, subject, state, summary, software) "
        "VALUES ('divergence', '', 'open', '', '') RETURNING id) INSERT INTO evidence_quotes "
        "SELECT id, row_number() OVER (), series_id, time, source, record_id, 0 "
        "FROM alert, mentions"
    )
    said = keeper.run("forget", "--source", "Twitter", "--account", "@whisperer")
    assert said == "Records removed: 2. Rejected messages removed: 1.\n"
    assert len(keeper.query("SELECT FROM evidence_quotes")) == len(others)

    keeper.put([*theirs, post(9, "whisperer", "a new secret about police")])
    insert_rejects(keeper.db, rejects)
    assert keeper.export() == analyzed(others, keeper.study)
    assert [row["origin"] for row in keeper.export("--table", "rejects")] == ["offset 2"]
    assert "secret" not in keeper.everything()
    assert "whisperer" not in keeper.everything()
    keeper.run("check")


@pytest.mark.parametrize("field", ["source", "lang", "kind"])
def test_forgetting_an_account_spares_rejects_that_only_share_a_word_with_it(keeper, field):
    content = b'{"%b": "cnn"}' % field.encode()
    captions = [Rejected(f"offset {n}", "no time", content) for n in range(2)]
    insert_rejects(keeper.db, [captions[0], Rejected("theirs", "no time", b'{"account":"CNN"}')])
    keeper.run("forget", "--source", "twitter", "--account", "CNN")
    insert_rejects(keeper.db, captions[1:])
    assert [row["origin"] for row in keeper.export("--table", "rejects")] == [
        one.origin for one in captions
    ]


def test_forgotten_name_is_found_in_a_reject_that_escapes_it(keeper):
    contents = rb'{"account": "Jos\u00e9"}', rb'{"id": "did:plc:a\/3k"}'
    insert_rejects(keeper.db, [Rejected("offset 1", "no time", content) for content in contents])
    keeper.run("forget", "--source", "bluesky", "--account", "José", "--post", "did:plc:a/3k")
    assert not keeper.export("--table", "rejects")


def test_post_is_forgotten_by_its_id_or_its_pseudonym_even_before_it_comes(keeper):
    records = [post(n, f"user{n}") for n in range(4)] + [post(4, "FoxNews"), record(id="turn")]
    keeper.put(records[1:])
    insert_rejects(keeper.db, [Rejected("offset 1", "no time", b'{"id":"post1x"}')])
    pseudonym = quotes(keeper)[2].record_id  # of the third post
    keeper.run("forget", "--source", "twitter", "--post", "post1x", "--post", pseudonym)
    keeper.run("forget", "--source", "twitter", "--account", "foxnews")
    keeper.run("forget", "--source", "cnn", "--medium", "broadcast", "--post", "turn")
    said = keeper.run("forget", "--source", "twitter", "--post", "post0x")
    assert "Stored are: twitter (social)." in said
    keeper.put(records)
    assert keeper.query("SELECT passage FROM mentions") == [(records[3].text,)]
    assert not keeper.export("--table", "rejects")
    with pytest.raises(InputError, match="--account or --post"):
        keeper.run("forget", "--source", "twitter")


def test_flood_of_tombstones_is_pruned_and_still_no_deleted_post_returns(keeper, monkeypatch):
    monkeypatch.setattr(tombstones, "MOST_KEPT", 5)
    flood = [post(n, "a", source="bluesky") for n in range(10)]
    kept = post(0, "b", "police and immigrants", id="kept", source="bluesky")
    trickle, recent = post(1, "c"), post(2, "d", id="recent", source="bluesky", time="2019-07-01")
    whole = keeper.study
    keeper.study = whole.model_copy(update={"topics": {"police": ("police",)}, "keywords": {}})
    keeper.put([flood[0], kept])
    keeper.put([*map(deleted, flood), deleted(trickle)])
    assert not TOMBSTONES.is_due(keeper.db)
    keeper.db.execute("UPDATE tombstones SET expires = expires - %s", [timedelta(days=32)])
    keeper.put([deleted(recent)])
    TOMBSTONES.run(keeper.db)
    assert not TOMBSTONES.has_work(keeper.db)
    assert len(keeper.query("SELECT FROM tombstones")) == 3  # the stored post, trickle and recent

    keeper.study = whole
    later = post(3, "e", id="later", source="bluesky", time="2019-06-04")
    older = post(0, "f", "police in another source", id="older")
    keeper.put([*flood, trickle, recent, kept, later, older])
    assert keeper.export() == analyzed([kept, later, older], whole)
    (refused,) = keeper.export("--table", "refused")
    assert (refused["source"], refused["mentions"]) == ("bluesky", 9)
