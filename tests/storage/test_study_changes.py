"""A study that changes, and the history that is filled in from the archive."""

import json
from contextlib import closing
from dataclasses import asdict
from unittest.mock import Mock

import first_release
import pytest
from archiving import START, STUDIES, change, posts, results, study
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from keeper import OLD_ENCODER, Keeper, analyzed, embed, post

from polarwatch.analysis import attention
from polarwatch.ingest.matching import Matcher
from polarwatch.offline.contents import read_contents
from polarwatch.offline.scores import attention_in
from polarwatch.periods import Grain
from polarwatch.records import InputError
from polarwatch.storage.batches import store_records
from polarwatch.storage.database import Session, connect, migrate
from polarwatch.storage.settings import ENCODER, save_setting
from polarwatch.storage.stale import being_filled
from polarwatch.storage.studies import adopt_study, stored_study
from polarwatch.streams.agents.app import Message
from polarwatch.streams.agents.keyword import CurrentMatcher, KeywordHandler
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import load_study

pytestmark = pytest.mark.slow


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
