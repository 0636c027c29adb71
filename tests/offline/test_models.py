"""How much work the analyses of files give the models."""

import re
import subprocess
import sys
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from harness import record, write_records
from keeper import analyzed
from talk import STUDY, embed, talk, use_stand_in

import polarwatch
from polarwatch.inference.backends import Backend
from polarwatch.inference.regard.scorer import WEIGHTS
from polarwatch.offline.cache import OutputCache, cache_folder, clear_cache
from polarwatch.offline.models import Models
from polarwatch.periods import Grain
from polarwatch.records import InputError, Passage, Span

TWO_KEYWORDS = polarwatch.load_study(keywords=["police", "border"])
RECORDS = [  # over the turn of a year
    record(
        f"the {keyword} and that {number} of {source}",
        id=f"{keyword} {number}",
        time=datetime(2018, 11, 20, tzinfo=UTC) + timedelta(3 * number),
        source=source,
    )
    for keyword in TWO_KEYWORDS.watched
    for source in ("cnn", "foxnews")
    for number in range(20)
]
A, B = Passage("the police", 4, 10), Passage("our police", 4, 10)


@pytest.fixture
def embedded(monkeypatch):
    monkeypatch.setattr("polarwatch.ingest.filtering.looks_filtered", lambda _: False)
    return use_stand_in(monkeypatch)


@pytest.fixture
def asked(monkeypatch):
    """A stand-in regard model, whose spans are the words with capitals. Lists what it is asked."""
    questions = []

    def score(texts, spans):
        questions.extend(zip(texts, spans, strict=True))
        return [
            [Span(a, b, text[a:b], "topic", 1 / (a + 3), None, None) for a, b in bounds]
            for text, given in zip(texts, spans, strict=True)
            for bounds in [
                [x.span() for x in re.finditer(r"[A-Z]\w+", text)] if given is None else given
            ]
        ]

    def load(_backend, _weights, name):
        return SimpleNamespace(identity=name, score=score)

    monkeypatch.setattr("polarwatch.offline.models._scorer", load)
    return questions


def without_models(monkeypatch):
    for name in "_encoder", "_scorer":
        monkeypatch.setattr(f"polarwatch.offline.models.{name}", lambda *_: pytest.fail("loaded"))


def use_backend(monkeypatch, backend, sign):
    encoder = SimpleNamespace(backend=backend, embed=lambda passages: sign * embed(passages))
    monkeypatch.setattr("polarwatch.offline.models._encoder", lambda _: encoder)


def vectors(models, *passages):
    return np.array(list(models.embed_each(passages)))


@pytest.mark.parametrize("period", Grain)
def test_each_mention_is_embedded_once_even_without_a_cache(period, embedded, monkeypatch):
    monkeypatch.setenv("POLARWATCH_ANALYSIS_CACHE_MB", "0")
    monkeypatch.setattr("polarwatch.offline.models.HELD", 7)
    monkeypatch.setattr("polarwatch.offline.models.STEP", 3)
    scores = polarwatch.analyze(RECORDS, TWO_KEYWORDS, period=period)
    assert Counter(one.text for one in embedded) == Counter(one.text for one in RECORDS)
    monkeypatch.setattr("keeper.embed", lambda passages, _: embed(passages))
    assert list(map(asdict, scores)) == analyzed(RECORDS, TWO_KEYWORDS, period)


def test_each_days_score_is_of_that_days_vectors(embedded):
    scores = polarwatch.analyze(RECORDS, TWO_KEYWORDS, period="day")
    assert len(scores) == 40
    for score in scores:
        own = [x for x in RECORDS if score.keyword in x.text and str(x.time.date()) == score.period]
        a, b = embed([Passage(one.text, 4, 10) for one in own])
        assert score.sp == pytest.approx(1 - a @ b, abs=1e-6)


def test_vectors_are_made_no_further_ahead_than_the_limit(embedded, monkeypatch):
    monkeypatch.setattr("polarwatch.offline.models.HELD", 7)
    passages = [Passage(one.text, 4, 10) for one in RECORDS[:30]]
    ahead = [len(embedded) - read for read, _ in enumerate(Models().embed_each(passages))]
    assert max(ahead) == 7


def test_identical_passages_are_embedded_once_even_without_a_cache(embedded, monkeypatch):
    monkeypatch.setenv("POLARWATCH_ANALYSIS_CACHE_MB", "0")
    assert np.array_equal(vectors(Models(), A, B, A), embed([A, B, A]))
    assert Counter(embedded) == {A: 1, B: 1}


def test_more_records_cost_only_their_own_mentions(embedded):
    polarwatch.analyze(RECORDS[5:], TWO_KEYWORDS)
    embedded.clear()
    scores = polarwatch.analyze(RECORDS, TWO_KEYWORDS, period="year")
    assert sorted(one.text for one in embedded) == [one.text for one in RECORDS[:5]]
    clear_cache()
    assert scores == polarwatch.analyze(RECORDS, TWO_KEYWORDS, period="year")


def test_second_run_of_each_analysis_loads_no_model(embedded, asked, monkeypatch):
    records = talk(["police"])

    def results():
        return (
            polarwatch.analyze(records, STUDY),
            polarwatch.explain("police", records, STUDY).to_dict(),
            polarwatch.discover(records, STUDY),
        )

    first = results()
    assert first[1]["ordinary_words"] > 20
    assert asked
    without_models(monkeypatch)
    monkeypatch.setattr("polarwatch.offline.corpus.measure_terms", None)
    assert results() == first


def test_cache_is_given_no_word_of_a_span_or_a_term(embedded, asked, monkeypatch):
    given = []
    monkeypatch.setattr(OutputCache, "put", lambda _, __, answers: given.extend(answers.values()))
    [[span]] = polarwatch.regard(["we like Zanzibar"])
    terms = polarwatch.discover(talk(), STUDY)
    assert span.text == "Zanzibar"
    assert "harbor" in {one.term for one in terms}
    assert not re.search(b"Zanzibar|harbor", b" ".join(given))


def test_found_spans_and_each_set_of_given_ones_are_cached_apart(asked, monkeypatch):
    texts, spans = ["hi, Ünal and Bo \ud83d"] * 5, [None, [(0, 2)], [], [np.array([4, 8])], None]
    first = polarwatch.regard(texts, spans)
    words = [[span.text for span in own] for own in first]
    assert (words, len(asked)) == ([["Bo"], ["hi"], [], ["Ünal"], ["Bo"]], 4)
    assert first[3] == [Span(4, 8, "Ünal", "topic", 1 / 7, None, None)]
    without_models(monkeypatch)
    assert polarwatch.regard(texts, spans) == first


def test_weights_that_were_trained_again_under_one_path_are_asked_again(asked, tmp_path):
    content = WEIGHTS.read_bytes()
    for last in b"\0", b"\1", b"\0":
        (weights := tmp_path / "own.safetensors").write_bytes(content[:-1] + last)
        polarwatch.regard(["Bo"], weights=weights)
    assert len(asked) == 2


def test_another_backend_does_not_get_the_vectors_of_the_first(monkeypatch):
    use_backend(monkeypatch, Backend.OPENVINO, 1)
    vectors(Models(), A)
    use_backend(monkeypatch, Backend.TORCH, -1)
    assert np.array_equal(vectors(Models(Backend.TORCH), A), -embed([A]))


def test_two_precisions_are_never_blended_when_auto_comes_to_choose_another(monkeypatch):
    use_backend(monkeypatch, Backend.OPENVINO, 1)
    vectors(Models(), A)
    use_backend(monkeypatch, Backend.CUDA, -1)
    assert np.array_equal(vectors(Models(), A, B), -embed([A, B]))

    use_backend(monkeypatch, Backend.OPENVINO, 1)
    vectors(models := Models(), A)  # from the cache, in fp16
    with pytest.raises(InputError, match="Run this again"):
        vectors(models, Passage("police", 0, 6))
    assert np.array_equal(vectors(Models(), A, B), embed([A, B]))


@pytest.mark.parametrize("fault", ["damaged", "unwritable"])
def test_faulty_cache_costs_only_time_and_one_warning(fault, embedded, caplog, monkeypatch):
    expected = polarwatch.analyze(RECORDS, TWO_KEYWORDS)
    (file := cache_folder() / "cache.db").write_bytes(b"no database" * 100)
    if fault == "unwritable":
        monkeypatch.setenv("POLARWATCH_HOME", str(file / "home"))
    assert polarwatch.analyze(RECORDS, TWO_KEYWORDS) == expected
    assert len(embedded) == 2 * len(RECORDS)
    assert caplog.text.count("Going on without the cache") == 1


@pytest.mark.slow
def test_cached_run_imports_no_heavy_library(embedded, tmp_path):
    """The stand-in fills the cache, and the real command and function read it."""
    path = write_records(tmp_path / "talk.jsonl", RECORDS)
    [score] = polarwatch.analyze(path, period="all")
    program = f"""
import sys, polarwatch, polarwatch.cli
print(polarwatch.analyze({str(path)!r}, period="all")[0].sp)
polarwatch.cli.app(["analyze", {str(path)!r}], standalone_mode=False)
print(*sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert float(printed[0]) == pytest.approx(score.sp)
    heavy = "torch transformers openvino onnxruntime sklearn pandas matplotlib scipy.stats"
    assert set(printed) & set(heavy.split()) == set()
