"""The archive: a study that changes, imports, word counts, and what it keeps of private people."""

import json
import unicodedata
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from random import Random
from unittest.mock import Mock

import first_release
import pytest
from harness import record
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from keeper import OLD_ENCODER, Keeper, analyzed, deleted, embed, post

from polarwatch.analysis import attention
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs import attention as attention_job
from polarwatch.offline.contents import read_contents
from polarwatch.offline.scores import attention_in
from polarwatch.periods import Grain
from polarwatch.records import InputError
from polarwatch.storage.batches import store_records
from polarwatch.storage.database import Session, connect, migrate
from polarwatch.storage.settings import ENCODER, save_setting
from polarwatch.storage.stale import being_filled
from polarwatch.storage.studies import adopt_study, stored_study
from polarwatch.storage.years import stale_years
from polarwatch.streams.agents.app import Message
from polarwatch.streams.agents.keyword import CurrentMatcher, KeywordHandler
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import Study, load_study

pytestmark = pytest.mark.slow

START = datetime(2019, 6, 27, tzinfo=UTC)
SIDES = {"left": {"audience_of": ["CNN"]}, "right": {"audience_of": ["FoxNews"]}}
WORDS = ["police", "cops", "taxes", "taxes", "they", "us", "rain", "mayor", "@MSNBC", "@someone"]
FILLER = ["and", "that", "is", "what", "people", "of", "this", "town", "have", "said", "for"]


def study(keywords=("police",), spellings=(), **sides):
    definitions = {"police": {"spellings": spellings}} if spellings else {}
    fields = {"topics": {"all": keywords}, "keywords": definitions}
    return Study.model_validate(fields | {"sides": {"social": SIDES | sides}})


def posts(count=60, first=0):
    """Over the end of a month, from 12 people. Some address MSNBC too, or both sides."""

    def one(number):
        random = Random(number)
        words = [*random.choices(WORDS, k=2), *random.choices(FILLER, k=6)]
        random.shuffle(words)
        named = ["MSNBC"] * ("@MSNBC" in words) + ["CNN"] * (number % 11 == 0)
        fields = {"time": START + timedelta(hours=3 * (number % 60)), "lang": "en"}
        to = ["CNN", "FoxNews"][number % 2]
        return post(number, f"p{number % 12}", " ".join(words), to, mentions=named, **fields)

    return [one(number) for number in range(first, first + count)]


def change(keeper, new):
    """Returns the passages that had to be embedded."""
    embedded, keeper.study = [], new
    adopt_study(keeper.db, new)
    keeper.fill(lambda passages: embedded.extend(passages) or embed(passages))
    return embedded


def results(keeper):
    tables = "scores", "attention", "regard_gaps", "word_counts", "set_aside"
    return {table: keeper.export("--table", table) for table in tables}


STUDIES = [
    study(),
    study(["taxes"]),
    study(["police", "taxes"], spellings=["cops"]),
    study(left={"audience_of": ["CNN", "MSNBC"]}),
    study(["taxes", "police"], right={"audience_of": ["FoxNews", "MSNBC"], "accounts": ["p2"]}),
    study(third={"audience_of": ["MSNBC"]}),
]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(STUDIES), st.booleans()), min_size=2, max_size=4))
def test_any_run_of_changes_ends_as_if_the_last_study_had_always_held(each_keeper, changes):
    keeper, sent = each_keeper, []
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'polarwatch_store'"
    for (table,) in keeper.query(f"{tables} AND tablename NOT IN ('migrations', 'job_inputs')"):
        keeper.db.execute(f"DELETE FROM {table}")
    for keeper.study, is_filled_at_once in changes:
        adopt_study(keeper.db, keeper.study)
        sent += posts(20, len(sent))
        keeper.put(sent[-25:], fill=is_filled_at_once)
    keeper.fill()
    assert keeper.export() == analyzed(sent, keeper.study)
    matcher = Matcher(keeper.study)
    corpus = read_contents((one, matcher.match(one)) for one in sent)
    expected = list(map(asdict, attention_in(corpus, keeper.study, Grain.MONTH)))
    key = lambda row: [row[name] for name in ("keyword", "period", "side_a", "side_b")]  # noqa: E731
    for row, right in zip(
        keeper.export("--table", "attention"), sorted(expected, key=key), strict=True
    ):
        assert {name: row[name] for name in right} == pytest.approx(right)
    keeper.run("check")


def test_change_embeds_only_what_it_affects(keeper):
    keeper.study = study()
    keeper.put(posts())
    before = results(keeper)
    assert not change(keeper, study(left={"audience_of": ["CNN"], "accounts": ["p1", "p3"]}))
    hidden = sum(row["mentions"] for row in keeper.export("--table", "set_aside"))
    assert hidden == sum(
        x.text.count("police")
        for x in posts()
        if x.account in ("p1", "p3") and "CNN" not in x.mentions
    )
    assert not change(keeper, study())
    assert results(keeper) == before

    embedded = change(keeper, study(spellings=["cops"]))
    with_cops = [
        one for one in posts() if "cops" in one.text and Matcher(keeper.study).mentions(one)
    ]
    assert 0 < len(embedded) <= 2 * len(with_cops)
    assert all("cops" in passage.text for passage in change(keeper, study()))
    assert keeper.export() == before["scores"]


def test_results_of_a_history_wait_until_it_is_whole(keeper):
    keeper.study = study()
    keeper.put(posts())
    keeper.run("watch", "taxes")
    keeper.study = stored_study(keeper.db)
    keeper.put(posts(30, 60), fill=False)
    assert {row["keyword"] for row in keeper.export()} == {"police"}
    assert [(one.keyword, one.days) for one in being_filled(keeper.db)] == [("taxes", 8)]
    keeper.fill()
    assert keeper.export() == analyzed(posts(90), keeper.study)


def test_apply_says_what_it_hides_and_asks_and_undo_walks_back(keeper, tmp_path):
    keeper.study = study()
    keeper.put(posts())
    before, file = keeper.export(), tmp_path / "study.toml"
    shown = keeper.run("study", "show")
    file.write_text(shown)
    assert load_study(file) == study()

    file.write_text(shown.replace('"police"', '"taxes"'))
    with pytest.raises(InputError, match="The study is unchanged"):
        keeper.run("study", "apply", file, answer="n\n")
    assert stored_study(keeper.db) == study()
    mentions = sum(row["n_a"] + row["n_b"] for row in before)
    said = keeper.run("study", "apply", file, "--yes", stream="stderr")
    assert f'Hides {mentions} mentions of "police" in social.' in said
    keeper.run("watch", "Rain")
    keeper.run("study", "undo")
    keeper.run("study", "undo")
    with pytest.raises(InputError, match="no earlier study"):
        keeper.run("study", "undo")
    keeper.fill()
    assert keeper.export() == before
    history = json.loads(keeper.run("study", "history", "--format", "json"))
    assert [(row["command"], row["changes"]) for row in history[2:4]] == [
        ("watch", 'Adds the keyword "rain".'),
        ("study undo", 'Removes the keyword "rain".'),
    ]


def test_worker_adopts_a_study_that_changed_while_it_embedded(keeper):
    def embed_while_it_changes(passages):
        adopt_study(keeper.db, study(["police", "taxes"]))
        return embed(passages)

    adopt_study(keeper.db, study())
    encoder = Mock(backend="torch", embed=embed_while_it_changes)
    handle = KeywordHandler(Lane.LIVE, CurrentMatcher(study()), encoder, CpuScheduler(), Mock())
    with closing(Session(keeper.url)) as session:
        handle(session, [Message("here", one.encode()) for one in posts()])
    save_setting(keeper.db, ENCODER, OLD_ENCODER)
    keeper.fill(regard=False)
    assert keeper.export() == analyzed(posts(), study(["police", "taxes"]))


def test_mentions_are_found_though_a_side_changes_back_before_they_are_stored(keeper):
    reply = post(1, "a", "the police and that")
    adopt_study(keeper.db, study())
    assert store_records(keeper.db, study(), [Matcher(study()).match(reply)])  # then a worker dies
    keeper.study = study(left={"audience_of": ["MSNBC"]}, right={"audience_of": ["CNN"]})
    keeper.put([reply], fill=False)
    change(keeper, study())
    assert [row["n_a"] for row in keeper.export()] == [1]


def test_import_is_taken_back_but_for_what_another_has_sent_too(keeper):
    def imported(records, name):
        return [one.model_copy(update={"import_id": name}) for one in records]

    keeper.study = study()
    early = [one.model_copy(update={"time": one.time - timedelta(90)}) for one in posts(30, 30)]
    keeper.put(imported(posts(30) + early, "wrong"))
    keeper.put(imported(posts(15), "other") + posts(15, 15))
    listed = json.loads(keeper.run("imports", "list", "--format", "json"))
    assert [(row["id"], row["records"]) for row in listed] == [("wrong", 60), ("other", 15)]
    keeper.run("imports", "remove", "wrong", "--yes")
    keeper.put(
        imported([*early, deleted(posts()[0])], "wrong")
    )  # as if they had still been in Kafka
    assert keeper.export() == analyzed(posts(30), keeper.study)
    keeper.put(imported(posts(30, 30), "right"))
    assert keeper.export() == analyzed(posts(), keeper.study)
    with pytest.raises(InputError, match="no import 'other one'"):
        keeper.run("imports", "remove", "other one")


def test_rates_follow_the_records_that_came_while_a_keyword_was_being_filled_in(keeper):
    keeper.study = study()
    keeper.put(posts())
    keeper.export()
    keeper.study = study(spellings=["bobbies"])
    quiet = [post(n, f"q{n}", "rain and more rain", time=START, lang="en") for n in range(100, 150)]
    keeper.put(quiet, fill=False)
    keeper.export()
    keeper.fill()
    assert keeper.export() == analyzed(posts() + quiet, keeper.study)


def test_year_is_rated_with_the_words_of_records_that_came_after_its_days_were(keeper, monkeypatch):
    def after_more_records(*arguments, **options):
        keeper.put(posts(60, 4))
        return stale_years(*arguments, **options)

    keeper.study = study()
    keeper.put(posts(4))
    monkeypatch.setattr(attention_job, "stale_years", after_more_records)
    attention_job.refresh_attention(keeper.db)
    [right] = analyzed(posts(64), study(), Grain.YEAR)
    rates = keeper.query("SELECT rate_a, rate_b FROM polarwatch.attention WHERE grain = 'year'")
    assert rates == [(right["rate_a"], right["rate_b"])]


def test_search_results_give_rates_only_while_the_whole_collection_is_there_too(keeper):
    def reasons():
        return {row["no_rate"] for row in keeper.export("--table", "attention")}

    keeper.study = study()
    found = [one for one in posts() if "police" in one.text]
    keeper.put([one.model_copy(update={"filtered": True}) for one in found])
    assert reasons() == {attention.FILTERED}
    keeper.put([one.model_copy(update={"import_id": "whole"}) for one in posts()])
    assert reasons() == {None}
    keeper.run("imports", "remove", "whole", "--yes")
    assert reasons() == {attention.FILTERED}


def test_copy_is_recognized_though_the_account_that_it_replies_to_has_become_public(keeper):
    reply = post(1, "a", "@MSNBC @CNN the police and that", to="MSNBC", mentions=["CNN"])
    keeper.study = study()
    keeper.put([reply.model_copy(update={"import_id": "first"})])
    change(keeper, study(left={"audience_of": ["CNN", "MSNBC"]}))
    keeper.put([reply])
    keeper.run("imports", "remove", "first", "--yes")
    assert [row["n_a"] for row in keeper.export()] == [1]


def test_deletion_and_forget_reach_posts_without_a_mention(keeper):
    quiet = [post(n, f"user{n}", f"zebra{n} grazes", mentions=["friend"]) for n in range(3)]
    keeper.put([*quiet, post(9, "bystander", "okapi", to="nobody")])
    stored = keeper.everything()
    assert "zebra0" in stored
    assert not any(word in stored for word in ("user0", "post0x", "friend", "okapi"))
    keeper.put([deleted(quiet[0])])
    keeper.run("forget", "--account", "user1", "--source", "twitter")
    keeper.put(quiet)
    assert keeper.query("SELECT text FROM archive") == [("zebra2 grazes",)]
    assert [row["words"] for row in keeper.export("--table", "word_counts")] == [2]


def test_private_posts_without_a_mention_go_after_90_days_and_their_counts_stay(keeper):
    keeper.study = study()
    keeper.put(posts())
    before = results(keeper)
    for age, is_kept in (89, True), (91, False):
        keeper.db.execute("UPDATE archive SET arrived = now() - %s", [timedelta(age)])
        keeper.run("retain", "--now")
        texts = [text for (text,) in keeper.query("SELECT text FROM archive") if text]
        assert any("police" not in text for text in texts) == is_kept
        assert results(keeper) == before
    keeper.run("check")

    # The posts that are left were chosen for another keyword, so they are no history of this one.
    assert not change(keeper, study(["police", "taxes"]))
    keeper.put(posts(30, 60))
    rows = keeper.export("--table", "attention")
    assert {row["keyword"]: row["no_rate"] for row in rows} == {
        "police": None,
        "taxes": attention.DROPPED,
    }
    keeper.put(posts())
    assert keeper.export() == analyzed(posts(90), keeper.study)


def test_retention_spares_a_private_post_whose_mention_is_set_aside(keeper):
    keeper.study = study()
    keeper.put(posts())
    before = keeper.export()
    change(keeper, study(["taxes"]))
    keeper.db.execute("UPDATE archive SET arrived = now() - interval '1 year'")
    keeper.run("retain", "--now")
    change(keeper, study())
    assert [row["divergence"] for row in keeper.export()] == [row["divergence"] for row in before]


def test_check_finds_wrong_word_counts_and_rebuild_mends_them(keeper):
    keeper.put(posts())
    before = keeper.export("--table", "word_counts")
    keeper.db.execute("UPDATE day_counts SET words = words + 1 WHERE day = '2019-06-28'")
    assert "word counts of 1 day are wrong" in keeper.run("check", status=1, stream="stderr")
    keeper.run("check", "--rebuild")
    assert keeper.export("--table", "word_counts") == before


def test_mentions_from_before_the_archive_stay_where_they_can_be_decided(one_database_url):
    old = [one for one in posts() if one.text.count("police") == 1 and not one.mentions]
    with connect(one_database_url) as db:
        keeper = Keeper(db, one_database_url, study())
        first_release.set_up(db, study(), OLD_ENCODER)
        for one in old:
            [m] = Matcher(study()).mentions(one)
            vector = embed([m.passage])[0]
            # Its account was not read then, so it was in another unit.
            then = m.record.model_copy(update={"account": None})
            first_release.insert_mention(db, then, m.series, m.passage, vector, m.fingerprint)
        migrate(db)
        before = keeper.export()
        assert not any(row["rate_a"] or row["rate_b"] for row in before)
        assert keeper.export("--table", "attention")[0]["no_rate"] == attention.UNCOUNTED
        assert not change(keeper, study(["police", "taxes"], left={"audience_of": ["CNN", "CNNi"]}))
        assert keeper.export() == before
        change(keeper, study(left={"audience_of": ["CNNi"]}))
        assert [row["n_a"] for row in keeper.export()] == [0] * len(before)
        assert not change(keeper, study())
        assert keeper.export() == before

        keeper.put(posts())
        rates = [
            [row[f"rate_{x}"] for row in rows for x in "ab"]
            for rows in (keeper.export(), analyzed(posts(), study()))
        ]
        assert rates[0] == rates[1]
        assert None not in rates[0]
        keeper.run("check")


FOREIGN = load_study(
    keywords=["police", "health care", "réfugié", "οδος", "straße", "covid-19", "o'neill", "İzmir"]
)
BETWEEN = [
    *(
        "\u00ad",
        "\u200b",
        "\u2060",
        "\ufeff",
        "\u200e",
        "\u200d",
        "<b>",
        "</I>",
        "<00:01.000>",
        r"{\an8}",
        "&shy;",
    ),
    *(r"\u00ad", "&lt;b&gt;", "<br>", "[boos]", "♪", ">> Al: ", ":", "@cnn", "RT @a: ", " ", "Σ"),
]
DISGUISES = [
    str,
    str.upper,
    lambda letter: f"&#{ord(letter)};",
    lambda letter: f"\\u{ord(letter):04x}",
    lambda letter: unicodedata.normalize("NFD", letter),
]


@st.composite
def disguised_keywords(draw):
    """A keyword with a few letters written otherwise, and things that cleaning removes put in."""
    letters = list(draw(st.sampled_from(sorted(FOREIGN.watched))))
    places = st.integers(0, len(letters) - 1)
    for place, disguise in draw(st.dictionaries(places, st.sampled_from(DISGUISES))).items():
        letters[place] = disguise(letters[place])
    for piece in draw(st.lists(st.sampled_from(BETWEEN) | st.text(max_size=1), max_size=2)):
        letters.insert(draw(st.integers(0, len(letters))), piece)
    return "".join(letters)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(disguised_keywords(), min_size=20, max_size=20), st.sampled_from(["", "#", "x."]))
def test_search_of_the_archive_misses_nothing_that_matches(keeper, texts, before):
    keeper.db.execute("TRUNCATE archive, ledger, mentions, sums, mention_regard, record_regard")
    keeper.study = load_study(keywords=["nothing"])
    records = [record(before + text, id=f"{n:020}1", lang="en") for n, text in enumerate(texts)]
    keeper.put(records, regard=False)
    for keyword in FOREIGN.watched:
        adopt_study(keeper.db, stored_study(keeper.db).watching(keyword))
        keeper.fill(regard=False)
    [(found,)] = keeper.query("SELECT count(*) FROM mentions")
    assert found == sum(len(Matcher(FOREIGN).mentions(one)) for one in records)
