"""Networks that compile in moments."""

from collections import OrderedDict
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from polarwatch.inference.backends.network import Network

WIDTH, WORDS, LONGEST = 64, 100, 128


class Layer(nn.Module):
    """With one input a hundred times the rest, as real layers have."""

    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(0)
        self.words = nn.Embedding(WORDS, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.intermediate = nn.Sequential(OrderedDict(dense=nn.Linear(WIDTH, 256), gelu=nn.GELU()))
        self.output = nn.Sequential(OrderedDict(dense=nn.Linear(256, WIDTH)))
        for weight in self.requires_grad_(False).parameters():
            weight.copy_(torch.from_numpy(rng.uniform(-0.2, 0.2, weight.shape)))
        self.norm.weight.fill_(1)
        self.mix.weight[0] *= 100
        self.intermediate.dense.weight[:, 0] /= 100

    def forward(self, tokens):
        return self.output(self.intermediate(self.mix(self.norm(self.words(tokens))))).float()


def texts(lengths=(50, 7, 128, 50, 1, 90)):
    rng = np.random.default_rng(0)
    return [(rng.integers(1, WORDS, length),) for length in lengths]


def error(candidate, reference):
    return abs(np.concatenate(candidate(texts())) - np.concatenate(reference(texts()))).max()


def demand_closeness(candidate, reference):
    return "it is far from fp32" if error(candidate, reference) > 0.1 else None


def demand_closeness_in_7_bits(candidate, reference):
    """Weights with half as many levels are rounded twice as far."""
    return "it is far from fp32" if error(candidate, reference) > 0.2 else None


def demand_exactness(candidate, reference):
    return "it differs from fp32" if error(candidate, reference) > 1e-4 else None


NETWORK = Network("tiny", ((LONGEST,),), Layer, texts, demand_closeness)
FUSSY = replace(NETWORK, name="fussy", check=demand_exactness)
COARSE = replace(NETWORK, name="coarse", check=demand_closeness_in_7_bits)
