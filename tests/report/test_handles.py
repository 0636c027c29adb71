"""`--no-quotes` shares no handle, wherever a span or a tokenizer cut it."""

import re
from datetime import date

import pytest
from keeper import OLD_SCORER, Keeper, post

from polarwatch.analysis.regard_spans import target_of
from polarwatch.analysis.words import distinguishing_words
from polarwatch.ingest.matching import Matcher
from polarwatch.records import Span
from polarwatch.storage import sealing
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.regard import Regard, store_regard
from polarwatch.storage.words import save_classifier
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


def fill(keeper, target):
    posts = [
        post(number, f"user{number}", TEXT.format(number), to=("CNN", "FoxNews")[number % 2])
        for number in range(40)
    ]
    keeper.put(posts, regard=False)
    matcher, scored = Matcher(keeper.study), []
    for mention in (mention for one in posts for mention in matcher.mentions(one)):
        passage = mention.passage
        spans = [
            (span, target(span, passage.text))
            for found in re.finditer("|".join(SPANS), passage.text)
            for span in [Span(*found.span(), found[0], *SPANS[found[0]])]
        ]
        keyword = Span(passage.start, passage.end, "", "character", -0.5, -0.25, 0.75)
        scored.append(Regard(mention, keyword, spans, spans))
    store_regard(keeper.db, OLD_SCORER, scored)
    keeper.run_jobs()


def as_released(span, _):
    return span.text


def seal(keeper):
    """The results become final, as they do before their text is dropped."""
    assert sealing.seal(keeper.db, date(2020, 1, 1), date(2020, 1, 1), date.min)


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
    fill(keeper, target_of)
    seal(keeper)
    assert_shares_nurses_but_no_handle(keeper, tmp_path, "sealed_results")


@pytest.mark.parametrize("sealed", [False, True])
def test_an_upgrade_finds_the_handles_in_stored_pairs_and_targets(keeper, tmp_path, sealed):
    migrate(keeper.db, through="015")
    fill(keeper, as_released)
    if sealed:
        seal(keeper)
    migrate(keeper.db)
    assert_shares_nurses_but_no_handle(keeper, tmp_path, *["sealed_results"] * sealed)


def test_an_upgrade_takes_handles_out_of_stored_word_lists(keeper):
    migrate(keeper.db, through="015")
    fill(keeper, as_released)
    row = dict.fromkeys(("topic", "side_a", "side_b", "model", "study", "software"), "x")
    row |= {"medium": "social", "mentions": 40, "settings": {}}
    row["series_ids"] = [series.id for series in keeper.query("SELECT id FROM series")]
    listed = ["janedoe", "nurses", "quixley", "thanks", "zorblat", "sealedaway"]
    words = [
        {"method": "integrated_gradients", "side": "x", "rank": rank, "word": word, "score": 1}
        for rank, word in enumerate(listed, 1)
    ]
    save_classifier(keeper.db, row, words, None)
    migrate(keeper.db)
    assert [row["word"] for row in keeper.export("--table", "topic_words")] == ["nurses", "thanks"]


def test_an_upgrade_clears_the_harm_and_aid_of_topics_only(keeper):
    migrate(keeper.db, through="015")
    keeper.study = load_study(keywords=["police", "taxes", "hurt"])
    fill(keeper, as_released)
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
