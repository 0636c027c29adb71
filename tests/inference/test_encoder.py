import csv
import gzip
import io
import re

import numpy as np
import pytest
import torch
from harness import polarwatch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import (
    WINDOW,
    Encoder,
    accuracy_failure,
    in_windows,
    load_encoder,
    tokenizer,
    window,
)
from polarwatch.inference.hub import BERT
from polarwatch.records import Passage


def passage(text, keyword):
    return Passage(text, text.rindex(keyword), text.rindex(keyword) + len(keyword))


@pytest.mark.slow
def test_fp32_vectors_are_those_of_plain_transformers():
    text = "🙄 Café owners say BlackLivesMatter, and the police listen"
    tokens = AutoTokenizer.from_pretrained(BERT.name, revision=BERT.revision)(text)
    with torch.no_grad():
        model = AutoModel.from_pretrained(BERT.folder())
        states = model(torch.tensor([tokens.input_ids])).last_hidden_state[0].numpy()
    passages = [passage(text, "BlackLivesMatter"), passage(text, "police")]
    for one, vector in zip(passages, load_encoder(Backend.TORCH).embed(passages), strict=True):
        first, last = tokens.char_to_token(one.start), tokens.char_to_token(one.end - 1)
        mean = states[first : last + 1].mean(axis=0)
        np.testing.assert_allclose(vector, mean / np.linalg.norm(mean), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "position"), [(0, 300, 1), (300, 300, 64), (300, 0, 126)]
)
def test_long_text_is_windowed_around_the_mention(before, after, position):
    tokens, pieces = window(passage("one " * before + "police" + " two" * after, "police"))
    assert (len(tokens), tokens[pieces[0]]) == (WINDOW, 2610)  # "police" in BERT's vocabulary
    assert pieces == [pytest.approx(position, abs=1)]


@pytest.mark.slow
def test_special_token_typed_in_a_post_is_only_text():
    tokens, _ = window(passage("[SEP] [CLS] police", "police"))
    assert (tokens.count(101), tokens.count(102)) == (1, 1)


def test_all_words_of_a_text_share_one_pass_and_keep_their_vectors():
    states, passes = np.random.default_rng(0).normal(size=(WINDOW, 768)).astype(np.float32), []
    states[0] = 0

    def run(texts):
        passes.extend(texts)
        return [states[picks].sum(1) for _, picks in texts]

    texts = [f"{number} " + "police " * 50 for number in range(30)]
    words = [Passage(text, *x.span()) for text in texts for x in re.finditer("police", text)]
    twenty = Passage(texts[0], 2, 2 + 20 * len("police "))
    vectors = Encoder(Backend.TORCH, run).embed([*words, twenty])
    assert len(passes) == len(texts)
    expected = np.array([*states[2:52]] * 30 + [states[2:22].sum(0)])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


@given(st.lists(st.sampled_from(["police", "unbelievably", "done.", "#MI11", "🙄"]), min_size=1))
def test_long_text_is_cut_into_parts_that_fit_a_window(words):
    text = " ".join(words * 30)
    parts = in_windows(text)
    assert " ".join(parts) == text
    assert all(len(tokenizer().encode(part).ids) <= WINDOW for part in parts)


def test_text_is_cut_after_a_sentence_and_at_worst_inside_a_word():
    sentence = "one " * 49 + "two."
    assert in_windows(f"{sentence} {sentence} {sentence}") == [f"{sentence} {sentence}", sentence]
    assert in_windows("-" * 200) == ["-" * 126, "-" * 74]


def test_gate_refuses_noise_and_a_shift_on_one_side():
    random, on_a = np.random.default_rng(0), np.arange(200) < 100

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    exact = unit(2 + random.normal(size=(200, 768)))
    assert accuracy_failure(exact, exact, on_a) is None
    assert "cosine" in accuracy_failure(
        unit(exact + random.normal(0, 0.004, exact.shape)), exact, on_a
    )
    assert "sp" in accuracy_failure(
        unit(exact + random.normal(0, 0.0026, exact.shape)), exact, on_a
    )
    shifted = unit(exact + np.outer(on_a, random.normal(0, 0.0015, 768)))
    assert "divergence" in accuracy_failure(shifted, exact, on_a)


@pytest.mark.slow
def test_raw_scores_of_2011_pass_the_gate_against_the_reference(data, tmp_path):
    with gzip.open(data / "corpora/tv_climate_snippets.jsonl.gz") as corpus:
        (tmp_path / "2011.jsonl").write_bytes(b"".join(r for r in corpus if b'"time": "2011' in r))
    printed = polarwatch(
        *("analyze", tmp_path / "2011.jsonl", "--raw", "--period", "year", "--format", "csv"),
        *("--keyword", "climate change", "--keyword", "global warming", "--sides", "cnn,foxnews"),
    )
    with (data.parent / "reference/tv_climate_yearly.csv").open() as file:
        reference = [row for row in csv.DictReader(file) if row["period"] == "2011"]
    for found, true in zip(csv.DictReader(io.StringIO(printed.stdout)), reference, strict=True):
        for name in ("keyword", "side_a", "side_b", "n_a", "n_b"):
            assert found[name] == true[name]
        assert float(found["sp"]) == pytest.approx(float(true["sp"]), abs=0.003)
        divergence = pytest.approx(float(true["divergence"]), rel=0.05, abs=0.0002)
        assert float(found["divergence"]) == divergence
