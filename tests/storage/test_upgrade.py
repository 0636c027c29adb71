"""What the first release stored, as it stored it, and the same input read again today."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import first_release
import numpy as np
import pytest
from harness import record
from keeper import OLD_ENCODER, OLD_SCORER, Keeper, embed, score

from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.records import Passage
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.regard import store_regard, unscored
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

START = datetime(2020, 1, 1, tzinfo=UTC)
CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture
def released(one_database_url):
    with connect(one_database_url) as db:
        first_release.set_up(db, load_study(), OLD_ENCODER)
        yield Keeper(db, one_database_url)


def store_as_released(db, name, text, marked, time=START, repeat=False, fingerprint=None):
    """One mention on CNN. `marked` is its respelled passage, with the keyword in brackets."""
    start, end = marked.index("["), marked.index("]") - 1
    passage = Passage(marked.replace("[", "").replace("]", ""), start, end)
    series = load_study().series(passage.text[start:end], "broadcast", "cnn")
    one, vector = record(text, id=name, time=time), embed([passage])[0]
    first_release.insert_mention(
        db, one, series, passage, vector, fingerprint or hash(name), repeat
    )


def test_stored_regard_alerts_are_reworded_and_targets_are_counted_again(released):
    alert = {"subject": "x", "state": "resolved", "summary": "x before: a rise of 1", "value": -1}
    alert |= {"software": "0", "opened": START, "found": START}
    for number, (kind, before) in enumerate([("regard", -0.1), ("regard", 0.1), ("divergence", 0)]):
        first_release.insert(
            released.db, "raised_alerts", **alert, id=number, kind=kind, baseline=before
        )
    gap = dict.fromkeys(("keyword", "medium", "period", "model", "side_a", "side_b"), "x")
    gap |= {"grain": "month", "first_day": START, "last_day": START, "n_a": 1, "n_b": 1}
    first_release.insert(released.db, "period_regard_gaps", **gap)
    migrate(released.db)
    assert [row.summary for row in released.query("SELECT * FROM raised_alerts ORDER BY id")] == [
        "x before: it widened by 1",
        "x before: it changed sides, and passed 0 by 1",
        "x before: a rise of 1",
    ]
    assert released.query("SELECT day FROM stale_work WHERE job = 'regard'") == [(START.date(),)]


def test_stored_quotes_get_their_authors_words_back_and_keep_their_vectors(released):
    far = "".join(f"It rained on day {n}. " for n in range(100, 160))
    cases = {
        "fear of immigrants": ("fear of [immigrant]", "immigrants"),
        "#Healthcare, not health-care": ("[health care], not health care", "Healthcare"),
        "racists, racists, go": ("racist, [racist], go", "racists"),
        f"{far}Black Lives Matter. {far}": (
            f"{far[-570:]}[blacklivesmatter]. {far[:569]}",
            "Black Lives Matter",
        ),
        "call the police": ("call the [police]", "police"),
    }
    for number, (text, (marked, _)) in enumerate(cases.items()):
        store_as_released(released.db, str(number), text, marked)
    released.db.execute(
        "INSERT INTO record_regard VALUES ('broadcast', 'cnn', '0', 'old', "
        "ARRAY[(8, 18, 'immigrants', 'character', 0, 0, 0, 'immigrants')::span]); "
        "INSERT INTO mention_regard SELECT series_id, time, source, record_id, 0, 0, 0, 0, 'old', "
        "ARRAY[(8, 17, 'immigrant', 'character', 0, 0, 0, 'immigrant')::span] "
        "FROM mentions WHERE record_id = '0'"
    )
    vectors = "SELECT record_id, vector FROM mentions ORDER BY 1"
    before = released.query(vectors)
    migrate(released.db)

    quotes = released.query("SELECT * FROM polarwatch.quotes ORDER BY record_id")
    for quote, (text, (_, keyword)) in zip(quotes, cases.items(), strict=True):
        assert quote.passage in text
        assert quote.passage[quote.keyword_start : quote.keyword_end] == keyword
    assert quotes[2].keyword_start == len("racists, ")
    [(spans,)] = released.query("SELECT spans FROM polarwatch.regard_quotes")
    assert [(span["start"], span["end"], span["text"]) for span in spans] == [(8, 18, "immigrants")]
    assert released.query(vectors) == before
    [waiting] = unscored(released.db, [record(id="1", time=START)])
    assert waiting.model_input == Passage("health care, not health care", 0, 11)


def test_stored_chain_of_repeats_counts_in_every_month(released):
    for day in range(70):
        time, slogan = START + timedelta(day), "back the [police]"
        store_as_released(released.db, str(day), "back the police", slogan, time, day > 0, 7)
    migrate(released.db)
    assert [(row["period"], row["n_a"]) for row in released.export()] == [
        ("2020-01", 11),
        ("2020-02", 9),
        ("2020-03", 4),
    ]
    released.run("check")


def test_captions_that_are_cut_and_cleaned_anew_do_not_count_twice(released):
    old = "The senator spent an hour on change and then on care before she walked to the "
    old += "[police] station. What did they say?"
    text = old.replace("[", "").replace("]", "")
    store_as_released(released.db, "one turn", text, old, START + timedelta(seconds=1))
    migrate(released.db)
    options = ReadOptions(source="cnn", start=START)
    released.put(list(read_files([CASES / "bracketed-speaker.srt"], options)))
    counts = {row["keyword"]: row["n_a"] for row in released.export()}
    assert counts == {"climate change": 1, "health care": 1, "police": 1}
    released.run("check")


def test_growing_lines_that_were_stored_garbled_add_no_mention(released):
    old = "The The police The police say The police say health The police say health care care is "
    old += "care is scarce."
    for number, found in enumerate(re.finditer("police", old)):
        marked = f"{old[: found.start()]}[police]{old[found.end() :]}"
        store_as_released(released.db, str(number), old, marked, START + timedelta(seconds=1))
    migrate(released.db)
    options = ReadOptions(source="cnn", start=START)
    released.put(list(read_files([CASES / "growing-lines.vtt"], options)))
    assert {row["keyword"]: row["n_a"] for row in released.export()}["police"] == 4


def test_turn_that_regains_a_lost_row_does_not_count_twice(released):
    old = "THE [police] CAME Health care is next."
    text = old.replace("[police]", "POLICE")
    store_as_released(released.db, "one turn", text, old, START + timedelta(seconds=1.1))
    migrate(released.db)
    options = ReadOptions(source="cnn", start=START)
    released.put(list(read_files([CASES / "scc-roll-up-then-pop-on.scc"], options)))
    assert [row["n_a"] for row in released.export()] == [1, 1, 1]


def test_record_that_waited_for_regard_gets_it_though_it_is_now_cleaned_otherwise(released):
    store_as_released(released.db, "1", "She has one the police.", "She has one the [police].")
    migrate(released.db)
    waiting = record("She has one worry: the police.", time=START)
    released.put([waiting], regard=False)
    store_regard(released.db, OLD_SCORER, score(OLD_SCORER, unscored(released.db, [waiting])))
    assert [row["n_a"] for row in released.export("--table", "regard_gaps")] == [1]
    [(total,)] = released.query("SELECT total FROM sums WHERE grain = 'day'")
    assert np.allclose(total, embed([Passage("She has one the police.", 16, 22)])[0])
