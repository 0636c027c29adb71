"""`--no-quotes` shares no handle, wherever a span or a tokenizer cut it."""

import re
from datetime import date
from functools import partial
from itertools import product

import first_release
import pytest
from keeper import OLD_ENCODER, OLD_SCORER, Keeper, embed, post

from polarwatch.analysis.regard_spans import target_of
from polarwatch.analysis.words import distinguishing_words
from polarwatch.ingest.matching import Matcher
from polarwatch.periods import Grain, Period
from polarwatch.records import Passage, Span
from polarwatch.storage import sealing
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.regard import Regard, store_regard
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

TEXT = "police {0} hurt @janedoe and @ann-quixley and thanks@zorblat and nurses on taxes {0}"
SPANS = {
    "police": ("character", -0.8, -0.7, 0),
    "@janedoe": ("character", 0.5, 0, -0.7),
    "quixley": ("character", 0.5, 0, -0.7),
    "zorblat": ("character", 0.5, 0, -0.7),
    "nurses": ("character", 0.5, 0, -0.7),
    "taxes": ("topic", 0.25, 0.5, 0.5),
}
HANDLES = re.compile("janedoe|quixley|zorblat")
KEYWORD_SCORES = "character", -0.5, -0.25, 0.75
POSTS = [
    post(number, f"user{number}", TEXT.format(number), to=("CNN", "FoxNews")[number % 2])
    for number in range(40)
]
RATES = {  # hits and spans in one side's twenty posts, where only characters harm or are harmed
    "oppose": (20, 120),
    "advocate": (100, 120),
    "harmful": (20, 100),
    "helpful": (0, 100),
    "victimized": (80, 100),
    "aided": (0, 100),
}
SEALED_BEFORE = date(2020, 1, 1)


def spans_in(text):
    found = re.finditer("|".join(SPANS), text)
    return [Span(*word.span(), word[0], *SPANS[word[0]]) for word in found]


def fill(keeper):
    keeper.put(POSTS, regard=False)
    matcher, scored = Matcher(keeper.study), []
    for mention in (mention for one in POSTS for mention in matcher.mentions(one)):
        passage = mention.passage
        spans = [(span, target_of(span, passage.text)) for span in spans_in(passage.text)]
        keyword = Span(passage.start, passage.end, "", *KEYWORD_SCORES)
        scored.append(Regard(mention, keyword, spans, spans))
    store_regard(keeper.db, OLD_SCORER, scored)
    keeper.run_jobs()


def fill_as_released(db, keywords=("police",)):
    study = load_study(keywords=list(keywords))
    first_release.set_up(db, study, OLD_ENCODER)
    for one, keyword in product(POSTS, keywords):
        start = one.text.index(keyword)
        passage = Passage(one.text, start, start + len(keyword))
        series, vector = study.series(keyword, "social", *study.sides_of(one)), embed([passage])[0]
        key = first_release.insert_mention(db, one, series, passage, vector, hash(one.id))
        regard = Span(passage.start, passage.end, "", *KEYWORD_SCORES)
        first_release.insert_regard(db, key, OLD_SCORER, regard, spans_in(one.text))
    for keyword in ("*", *keywords):
        store_results_as_released(db, keyword, *study.sides_in("social"))


def store_results_as_released(db, keyword, side_a, side_b):
    pair = {"relation": "harm", "actor": "police", "records": 20, "units": 20}
    pair |= {"actor_regard": -0.8, "recipient_regard": 0.5}
    target = {"spans_a": 20, "spans_b": 20, "median_a": 0.5, "median_b": 0.5}
    for grain, side in product((Grain.DAY, Grain.MONTH, Grain.YEAR), (side_a, side_b)):
        period = Period.containing(grain, POSTS[0].time.date())
        row = {"keyword": keyword, "medium": "social", "model": OLD_SCORER, "grain": grain.value}
        row |= {"period": period.label, "first_day": period.first, "last_day": period.last}
        insert = partial(first_release.insert, db, **row, side=side, side_a=side_a, side_b=side_b)
        if keyword != "*":
            insert("period_scores", n_a=20, n_b=20, sp=0.1, divergence=0, low=0, high=0, p_value=1)
        if grain is Grain.DAY:
            continue
        for label, (hits, spans) in RATES.items():
            insert("period_regard_rates", label=label, hits=hits, spans=spans)
        for rank, name in enumerate(["@janedoe", "nurses", "quixley", "zorblat"], 1):
            insert("period_regard_pairs", **pair, rank=rank, recipient=name)
            insert("period_regard_targets", **target, rank=rank, target=name)


def seal(keeper):
    """The results become final, as they do before their text is dropped."""
    assert sealing.seal(keeper.db, SEALED_BEFORE, SEALED_BEFORE, date.min)


def assert_shares_nurses_but_no_handle(keeper, folder, *views):
    for view in ("regard_pairs", "regard_targets", *views):
        assert len(set(HANDLES.findall(str(keeper.export("--table", view))))) == 3
        shared = str(keeper.export("--table", view, "--no-quotes"))
        assert "nurses" in shared
        assert not HANDLES.search(shared), view
    keeper.run("report", "scores", "--html", folder / "page.html", "--no-quotes")
    page = (folder / "page.html").read_text()
    assert "police harms nurses" in page
    assert not HANDLES.search(page)


@pytest.fixture
def keeper(one_database_url):
    with connect(one_database_url) as db:
        yield Keeper(db, one_database_url)


def test_no_pair_or_target_that_names_a_handle_is_shared(keeper, tmp_path):
    migrate(keeper.db)
    fill(keeper)
    seal(keeper)
    assert_shares_nurses_but_no_handle(keeper, tmp_path, "sealed_results")


@pytest.mark.parametrize("sealed", [False, True])
def test_an_upgrade_finds_the_handles_in_stored_pairs_and_targets(keeper, tmp_path, sealed):
    fill_as_released(keeper.db)
    if sealed:
        first_release.seal(keeper.db, SEALED_BEFORE)
    migrate(keeper.db)
    assert_shares_nurses_but_no_handle(keeper, tmp_path, *["sealed_results"] * sealed)


def test_an_upgrade_takes_handles_out_of_stored_word_lists(keeper):
    fill_as_released(keeper.db)
    row = dict.fromkeys(("topic", "side_a", "side_b", "model", "study", "software"), "x")
    row |= {"id": 1, "medium": "social", "mentions": 40, "settings": {}, "computed": SEALED_BEFORE}
    row["series_ids"] = [series.id for series in keeper.query("SELECT id FROM series")]
    listed = ["janedoe", "nurses", "quixley", "thanks", "zorblat", "sealedaway"]
    first_release.insert(keeper.db, "classifiers", **row)
    shared = {"classifier_id": 1, "method": "integrated_gradients", "side": "x", "score": 1}
    for rank, word in enumerate(listed, 1):
        first_release.insert(keeper.db, "classifier_words", **shared, rank=rank, word=word)
    migrate(keeper.db)
    assert [row["word"] for row in keeper.export("--table", "topic_words")] == ["nurses", "thanks"]


def test_an_upgrade_clears_the_harm_and_aid_of_topics_only(keeper):
    fill_as_released(keeper.db, ["police", "taxes", "hurt"])
    rates = keeper.query("SELECT * FROM polarwatch.regard_rates ORDER BY 1, 2, 3, 4, 5")
    migrate(keeper.db)
    quotes = keeper.export("--table", "regard_quotes")
    axes = "oppose_advocate", "harmful_helpful", "victimized_aided"
    assert {tuple(row[name] for name in ("keyword", *axes)) for row in quotes} == {
        ("police", -0.5, -0.25, 0.75),
        ("taxes", -0.5, None, None),
        ("hurt", -0.5, None, None),  # in which the tagger found no span
    }
    in_records = keeper.query("SELECT to_jsonb(spans) AS spans FROM record_regard")
    for spans in [*(row["spans"] for row in quotes), *(row.spans for row in in_records)]:
        assert [tuple(span[name] for name in ("kind", *axes)) for span in spans] == list(
            (SPANS | {"taxes": ("topic", 0.25, None, None)}).values()
        )
    assert keeper.query("SELECT * FROM polarwatch.regard_rates ORDER BY 1, 2, 3, 4, 5") == rates
    assert keeper.export("--table", "regard_rates")


def test_counted_words_hold_no_part_of_a_handle():
    own = ["＠janedoe and @İzorblat and @ann-quixley love nurses"] * 90
    words, _ = distinguishing_words(own, ["and they love taxes"] * 90)
    assert [one.word for one in words] == ["nurses"]
