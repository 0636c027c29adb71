"""A network that compiles in moments, with a check that no int8 backend can pass."""

from collections import OrderedDict

import numpy as np
import torch
from torch import nn

from polarwatch.inference.backends.network import Network


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.intermediate = nn.Sequential(OrderedDict(dense=nn.Linear(8, 64), gelu=nn.GELU()))
        self.output = nn.Sequential(OrderedDict(dense=nn.Linear(64, 8)))

    def forward(self, inputs):
        return self.output(self.intermediate(inputs))


def calibration():
    return [(np.random.default_rng(0).normal(size=(1, 50, 8)).astype(np.float32),)]


def demand_exactness(candidate, reference):
    error = abs(candidate(calibration())[0][0] - reference(calibration())[0][0]).max()
    assert error < 0.05
    return "it differs from fp32" if error else None


NETWORK = Network("tiny", Layer, calibration, demand_exactness)
