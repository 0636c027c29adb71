"""The side classifier: the lowest layers of BERT, and a linear head."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM
from transformers.utils import logging

from polarwatch.inference.attribution.examples import Example
from polarwatch.inference.hub import BERT


def masked_word_bert() -> Any:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return AutoModelForMaskedLM.from_pretrained(BERT.folder()).eval()


def token_ids(batch: Iterable[Example]) -> Tensor:
    return torch.tensor([one.tokens for one in batch])


class SideClassifier(nn.Module):
    """Gives the log-odds of side a. It shares its layers with the model that it is made from.

    The head reads the last layer's feed-forward activations. They are four times as wide as its
    output, and keep more information about single words.
    """

    def __init__(self, masked_word_model: Any, layers: int) -> None:
        super().__init__()
        self.embeddings = masked_word_model.bert.embeddings
        self.layers = masked_word_model.bert.encoder.layer[:layers]
        self.head = nn.Linear(masked_word_model.config.intermediate_size, 1)

    def features(self, embedded: Tensor) -> Tensor:
        """Embedded tokens (passages, length, 768) give (passages, 3072)."""
        *body, last = self.layers
        for layer in body:
            embedded = layer(embedded)
        attended, _ = last.attention(embedded)
        pooled: Tensor = last.intermediate(attended).mean(dim=1)
        return pooled

    def forward(self, embedded: Tensor) -> Tensor:
        log_odds: Tensor = self.head(self.features(embedded)).squeeze(-1)
        return log_odds

    def embed(self, batch: Iterable[Example]) -> Tensor:
        embedded: Tensor = self.embeddings(token_ids(batch))
        return embedded
