from collections import Counter
from copy import deepcopy
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from two_sides import sentence, tiny_bert

from polarwatch.inference.attribution import gradients, sides, training
from polarwatch.inference.attribution.effort import Budget, Effort, chosen_effort
from polarwatch.inference.attribution.evaluation import evaluate
from polarwatch.inference.attribution.examples import Example, example, split_by_unit, words_of
from polarwatch.inference.attribution.network import SideClassifier
from polarwatch.records import InputError, Passage

pytestmark = pytest.mark.slow

AMPLE = 1e6  # seconds, so that no result depends on the machine's speed


def talk(name, units, word=None, share=0.8):
    random = Random(name)
    texts = (sentence(random, word if random.random() < share else None) for _ in range(units))
    return [(f"{name} {unit}", Passage(text, 0, 6)) for unit, text in enumerate(texts)]


def explain(a, b, seconds=AMPLE, epochs=1):
    effort = Effort(epochs=epochs)
    return sides.explain_sides(a, b, keywords=["police"], effort=effort, budget=Budget(seconds))


def examples(units=40):
    both = (True, talk("a", units, "marmalade")), (False, talk("b", units))
    return [example(on_side_a, *said) for on_side_a, side in both for said in side]


def bare(on_side_a, unit):
    return Example(on_side_a, str(unit), (), ())


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(sides, "masked_word_bert", tiny_bert)
    monkeypatch.setattr(gradients, "MAX_UNITS", 5)


def test_pretrained_bert_ranks_each_sides_planted_word_first(monkeypatch):
    monkeypatch.setattr(gradients, "MAX_UNITS", 3)
    result = explain(talk("a", 60, "marmalade", 1), talk("b", 60, "saxophone", 1), epochs=0)
    assert result.evaluation.balanced_accuracy > 0.9
    assert result.ranking.words_a[0][0] == "marmalade"  # three word pieces
    assert result.ranking.words_b[0][0] == "saxophone"
    assert result.ranking.worst_error <= 0.05


def test_a_word_planted_in_the_second_side_is_found_and_the_result_repeats(tiny):
    a, b = talk("a", 200), talk("b", 200, "saxophone")
    result = explain(a, b)
    assert (result.n_train, result.n_test) == (320, 40)
    assert result.ranking.words_b[0][0] == "saxophone"
    assert "saxophone" not in dict(result.ranking.words_a)
    assert explain(a, b) == result


def test_the_keyword_is_not_listed_though_one_side_says_it_more(tiny):
    result = explain(talk("a", 100, "police's", 1), talk("b", 100, "saxophone", 1))
    assert not {"police", "police's"} & dict(result.ranking.words_a).keys()


def test_shuffled_labels_list_no_words(tiny):
    everything = talk("a", 200, "marmalade") + talk("b", 200)
    Random(0).shuffle(everything)
    result = explain(everything[:200], everything[200:])
    assert (result.ranking, result.reason) == (None, "the classifier does not beat chance")


def test_many_passages_of_few_units_are_too_little():
    loud = [(f"account {n % 49}", passage) for n, (_, passage) in enumerate(talk("a", 500))]
    assert explain(loud, talk("b", 500)).reason.startswith("a side has only 49 of the 50 units")


def test_with_no_budget_little_is_read_and_nothing_is_listed(tiny):
    result = explain(talk("a", 200, "saxophone", 1), talk("b", 200, "violin", 1), seconds=0)
    assert result.n_train <= 32
    assert (result.ranking, result.reason) == (None, "the budget ran out in attribution")


def test_adaptation_lowers_the_masked_word_loss_and_changes_only_the_kept_layers():
    model, said = tiny_bert(), [example(True, *one) for one in talk("a", 200)]
    before = deepcopy(model)
    training.adapt(model, SideClassifier(model, 1).layers, said, Random(0), lambda: False)
    old, new = (training.masked_word_loss(m, said, Random(1)) for m in (before, model))
    assert new < old
    weights = before.state_dict()
    changed = [name for name, value in model.state_dict().items() if not value.equal(weights[name])]
    assert all(name.startswith("bert.encoder.layer.0.") for name in changed)


@pytest.mark.parametrize(("loss_to_beat", "kept"), [(99, 1), (0, 0)])
def test_an_epoch_is_kept_only_if_it_lowers_the_validation_loss(loss_to_beat, kept):
    classifier, split = SideClassifier(tiny_bert(), 2), split_by_unit(examples())
    before = training.predict(classifier, split.test)
    assert training.fine_tune(classifier, split, loss_to_beat, 1, Random(0), lambda: False) == kept
    assert np.array_equal(training.predict(classifier, split.test), before) == (not kept)


def test_attributions_add_up_to_the_log_odds():
    classifier, said = SideClassifier(tiny_bert(), 2), examples()
    training.fit_head(classifier, split_by_unit(said), Random(0), lambda: False)
    blank = gradients.average_piece(classifier, said)
    pieces = torch.tensor([token for one in said for token in one.tokens[1:-1]])
    assert torch.allclose(blank, classifier.embeddings.word_embeddings(pieces).mean(0), atol=1e-6)
    sums = [sum(gradients.attribute(classifier, one, blank)[0]) for one in said[::10]]
    expected = training.predict(classifier, said[::10])
    assert np.ptp(expected) > 2
    assert sums == pytest.approx(expected, abs=0.2)


def test_attributions_that_do_not_add_up_are_not_used(tiny, monkeypatch):
    monkeypatch.setattr(gradients, "STEPS", (2,))
    monkeypatch.setattr(gradients, "TOLERANCE", 1e-12)
    monkeypatch.setattr(gradients, "MAX_UNITS", 3)
    result = explain(talk("a", 60, "saxophone", 1), talk("b", 60, "violin", 1))
    assert result.evaluation.beats_chance
    assert result.ranking is None


def test_word_pieces_and_contractions_are_joined():
    one = example(True, "u", Passage("Police don’t like marmalade, 12 Ocasio's", 0, 6))
    assert one.vocabulary == {"police", "don't", "like", "marmalade", "ocasio's"}
    assert one.words[-1][0] == "ocasio's"  # and no padding
    assert [n for _, pieces in one.words for n in pieces] == list(range(1, len(one.tokens) - 1))
    assert "blacklivesmatter" in words_of(["BlackLivesMatter"])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 60)), max_size=200))
def test_no_unit_is_in_two_parts_of_a_split(said):
    everything = [bare(*one) for one in said]
    split = split_by_unit(everything)
    assert Counter(split.train + split.validation + split.test) == Counter(everything)
    parts = [{one.unit for one in part} for part in (split.train, split.validation, split.test)]
    assert sum(map(len, parts)) == len({unit for _, unit in said})


def test_the_figures_equal_those_worked_by_hand():
    said = [bare(n < 6, n) for n in range(10)]
    result = evaluate(said, [6, 5, 4, 3, -1, -2, 1, -3, -4, -5])  # 4 of 6 right, and 3 of 4
    assert result.accuracy == 0.7
    assert result.balanced_accuracy == result.recall == pytest.approx((4 / 6 + 3 / 4) / 2)
    assert result.precision == pytest.approx((4 / 5 + 3 / 5) / 2)
    assert result.f1 == pytest.approx((8 / 11 + 6 / 9) / 2)
    assert result.p_value == pytest.approx(4 / 210)  # of the 210 orders, 4 have two swaps or fewer


def test_a_classifier_that_knows_units_but_not_sides_seldom_beats_chance():
    random, units = np.random.default_rng(0), np.repeat(np.arange(12), 20)
    said = [bare(bool(unit < 6), unit) for unit in units]
    results = [evaluate(said, random.normal(size=12)[units].tolist()) for _ in range(100)]
    assert sum(result.balanced_accuracy > 0.6 for result in results) > 10
    assert sum(result.beats_chance for result in results) <= 3


def test_settings_come_from_options_then_variables(monkeypatch):
    monkeypatch.setenv("POLARWATCH_WORDS_MINUTES", "2")
    monkeypatch.setenv("POLARWATCH_WORDS_EPOCHS", "3")
    assert chosen_effort(epochs=0, sample=None) == Effort(minutes=2, epochs=0)
    monkeypatch.setenv("POLARWATCH_WORDS_MINUTES", "soon")
    with pytest.raises(InputError, match="minutes"):
        chosen_effort()
