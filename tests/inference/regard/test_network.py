import pytest
import torch

from polarwatch.inference.regard.network import load_network
from polarwatch.inference.regard.scorer import WEIGHTS
from polarwatch.inference.regard.windows import BASE, CLS, PAD, SEP, WINDOW, padded, split
from polarwatch.training.distillation import Teacher

pytestmark = pytest.mark.slow

STORY = "The guards beat the prisoners, and a doctor treated the wounded."


def test_teacher_matches_transformers_on_a_full_window_and_a_padded_one(monkeypatch):
    # transformers decorates DeBERTa with this, and torch no longer has it.
    monkeypatch.setattr(torch.jit, "script", lambda function: function, raising=False)
    from transformers import AutoModelForSequenceClassification

    original = AutoModelForSequenceClassification.from_pretrained(BASE.folder(), dtype="float32")
    teacher, pieces = Teacher(), split(STORY).ids
    ids = torch.from_numpy(padded([[CLS, *(pieces * 20)[: WINDOW - 2], SEP], [CLS, *pieces, SEP]]))
    with torch.no_grad():
        expected = original(ids, (ids != PAD).long(), output_hidden_states=True)
    states = teacher.encoder(ids)[-1]

    assert (states - expected.hidden_states[-1])[ids != PAD].abs().max() < 1e-3
    assert (teacher.head(states[:, 0]) - expected.logits).abs().max() < 1e-3
    assert teacher.label(STORY, 4, 10).scores[1] == pytest.approx(-0.6, abs=0.15)


def test_merging_the_adapters_changes_no_output():
    network = load_network(WEIGHTS).eval()
    ids = torch.tensor([[CLS, *split(STORY).ids, SEP]])
    with torch.no_grad():
        before = network(ids)
        assert (network.merged()(ids) - before).abs().max() < 1e-3
