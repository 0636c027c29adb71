"""What the archive keeps, counts, finds and drops."""

import json
import unicodedata
from datetime import timedelta

import pytest
from archiving import change, posts, results, study
from harness import record
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from keeper import analyzed, deleted, post

from polarwatch.analysis import attention
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs import attention as attention_job
from polarwatch.periods import Grain
from polarwatch.records import InputError
from polarwatch.storage.studies import adopt_study, stored_study
from polarwatch.storage.years import stale_years
from polarwatch.study import load_study

pytestmark = pytest.mark.slow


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
