"""Masked-word adaptation, a head fitted on frozen features, and then fine-tuning."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from polarwatch.inference.attribution.examples import BATCH, Example, Split, batches, mask_token
from polarwatch.inference.attribution.network import SideClassifier, token_ids

LEARNING_RATE = 2e-5  # this and MASKED_SHARE are from the paper
MASKED_SHARE = 0.15
INVERSE_PENALTIES = (0.5, 2, 8, 32)  # the head's C, on features of total variance 1

Floats = NDArray[np.floating[Any]]
TimeCheck = Callable[[], bool]


def masked_word_loss(model: Any, batch: Sequence[Example], random: Random) -> Tensor:
    """The mean cross-entropy of filling in whole words, at least one in each passage."""
    tokens = token_ids(batch)
    hidden = torch.zeros_like(tokens, dtype=torch.bool)
    for row, one in zip(hidden, batch, strict=True):
        for _, pieces in random.sample(one.words, max(1, round(MASKED_SHARE * len(one.words)))):
            row[pieces.start : pieces.stop] = True
    states = model.bert(tokens.masked_fill(hidden, mask_token())).last_hidden_state
    return cross_entropy(model.cls(states[hidden]), tokens[hidden])


def adapt(
    model: Any,
    layers: nn.Module,
    examples: Sequence[Example],
    random: Random,
    out_of_time: TimeCheck,
) -> None:
    """At most one pass of masked-word training, through all of BERT, that changes only `layers`."""
    model.requires_grad_(False)
    _train_epoch(
        _optimizer(layers),
        lambda batch: masked_word_loss(model, batch, random),
        batches(examples, random),
        out_of_time,
    )


def fit_head(
    classifier: SideClassifier, split: Split, random: Random, out_of_time: TimeCheck
) -> tuple[int, float]:
    """Fit the head by logistic regression, on as many passages as there is time to read.

    Returns how many that was, and the validation loss.
    """
    held_out, held_out_sides = _features(classifier, batches(split.validation, random))
    features, sides = _features(classifier, batches(split.train, random), out_of_time)
    centre, scale = features.mean(axis=0), float(features.var(axis=0).sum()) ** 0.5 or 1
    features = (features - centre) / scale
    heads = []
    for inverse_penalty in INVERSE_PENALTIES:
        fit = LogisticRegression(C=inverse_penalty, class_weight="balanced", max_iter=1000)
        weight = fit.fit(features, sides).coef_[0] / scale
        bias = fit.intercept_[0] - weight @ centre
        heads.append((_balanced_loss(held_out @ weight + bias, held_out_sides), weight, bias))
    loss, weight, bias = min(heads, key=lambda head: head[0])
    classifier.head.load_state_dict(
        {"weight": torch.tensor(weight[None]), "bias": torch.tensor([bias])}
    )
    return len(sides), loss


def fine_tune(
    classifier: SideClassifier,
    split: Split,
    loss: float,
    epochs: int,
    random: Random,
    out_of_time: TimeCheck,
) -> int:
    """Train layers and head together. The first epoch that does not lower `loss` is undone.

    Returns the number of epochs that were kept, of which the last may have been cut short.
    """
    trained = nn.ModuleList([classifier.layers, classifier.head])
    optimizer = _optimizer(trained)
    share_a = float(np.mean([one.on_side_a for one in split.train]))

    def side_loss(batch: Sequence[Example]) -> Tensor:
        sides = torch.tensor([one.on_side_a for one in batch])
        weights = 0.5 / torch.where(sides, share_a, 1 - share_a)
        return binary_cross_entropy_with_logits(
            classifier(classifier.embed(batch)), sides.float(), weights
        )

    for epoch in range(epochs):
        if out_of_time():
            return epoch
        before = deepcopy(trained.state_dict())
        _train_epoch(optimizer, side_loss, batches(split.train, random), out_of_time)
        sides = np.array([one.on_side_a for one in split.validation])
        after = _balanced_loss(predict(classifier, split.validation), sides)
        if not after < loss:
            trained.load_state_dict(before)
            return epoch
        loss = after
    return epochs


@torch.no_grad()
def predict(classifier: SideClassifier, examples: Sequence[Example]) -> Floats:
    """Each passage's log-odds of side a."""
    log_odds: dict[Example, float] = {}
    for batch in batches(examples, Random(0)):
        log_odds.update(zip(batch, classifier(classifier.embed(batch)).tolist(), strict=True))
    return np.array([log_odds[one] for one in examples])


@torch.no_grad()
def _features(
    classifier: SideClassifier, todo: list[list[Example]], out_of_time: TimeCheck = lambda: False
) -> tuple[Floats, NDArray[np.bool_]]:
    features, sides = [], []
    for batch in todo:
        features.append(classifier.features(classifier.embed(batch)))
        sides += [one.on_side_a for one in batch]
        if out_of_time() and len(set(sides)) == 2:
            break
    return torch.cat(features).numpy(), np.array(sides)


def _optimizer(trained: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(trained.requires_grad_(True).parameters(), LEARNING_RATE, fused=True)


def _train_epoch(
    optimizer: torch.optim.Optimizer,
    mean_loss: Callable[[Sequence[Example]], Tensor],
    todo: list[list[Example]],
    out_of_time: TimeCheck,
) -> None:
    """One pass of gradient descent. Small batches accumulate gradients until they fill BATCH."""
    accumulated = 0
    for batch in todo:
        if out_of_time():
            break
        (mean_loss(batch) * len(batch) / BATCH).backward()
        accumulated += len(batch)
        if accumulated >= BATCH:
            optimizer.step()
            optimizer.zero_grad()
            accumulated = 0
    optimizer.zero_grad()


def _balanced_loss(log_odds: Floats, sides: NDArray[np.bool_]) -> float:
    probabilities = torch.tensor(log_odds).double().sigmoid().numpy()
    weights = compute_sample_weight("balanced", sides)
    return float(log_loss(sides, probabilities, sample_weight=weights))
