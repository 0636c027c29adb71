import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny_network import NETWORK, texts

from polarwatch.inference.backends import Backend, int7_graph, load_runner, onnxruntime, openvino
from polarwatch.inference.backends.quantization import Int8Product, quantized

pytestmark = pytest.mark.slow

ONE_REAL_LAYER = """
import hashlib
from dataclasses import replace
from polarwatch.inference.backends.quantization import quantized
from polarwatch.inference.regard import network, scorer

def load():
    network.LAYERS, network.FROZEN_LAYERS, network.READ_LAYERS = 1, 0, (1, 1, 1)
    module, saved = network.load_network(None), network.load_file(scorer.WEIGHTS)
    for name, weight in module.trained().items():
        weight.data.copy_(saved[name.replace("layers.0", "layers.11")])
    return module.merged()

whole = scorer.regard_network(scorer.WEIGHTS)
module = quantized(replace(whole, load=load, calibration=lambda: whole.calibration()[:6]))
print(hashlib.sha256(b"".join(buffer.numpy().tobytes() for buffer in module.buffers())).hexdigest())
"""

CHOICE = """
from tiny_network import COARSE
from polarwatch.inference.backends import Backend, load_runner

print(load_runner(COARSE, Backend.AUTO)[0])
"""


def python(code, **settings):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | settings, text=True).split()


def test_a_real_layer_is_quantized_alike_whatever_the_threads_and_instructions():
    older = {"ATEN_CPU_CAPABILITY": "default", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}
    here = python(ONE_REAL_LAYER, OMP_NUM_THREADS="1")
    assert python(ONE_REAL_LAYER, OMP_NUM_THREADS="2", **older) == here


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it imitates an older x86 processor")
def test_a_processor_without_vnni_is_given_7_bit_weights(own_cache):
    chosen = python(CHOICE, ONEDNN_MAX_CPU_ISA="AVX2", CUDA_VISIBLE_DEVICES="")
    assert chosen == ["onnxruntime"]


def test_a_processor_without_vnni_runs_the_int8_of_its_database(own_cache, monkeypatch):
    monkeypatch.setattr(openvino, "products_overflow", lambda: True)
    backend, run = load_runner(NETWORK, Backend.AUTO, "tiny/int8-3")
    [text] = texts([128])
    [found], tokens = run([text]), torch.from_numpy(text[0])[None]
    recipe, fp32 = (module(tokens)[0].numpy() for module in (quantized(NETWORK), NETWORK.load()))
    assert backend is Backend.OPENVINO
    assert np.median(abs(found - recipe)) < 1e-4 < np.median(abs(found - fp32))


@pytest.mark.parametrize("needs_eight_bits", [False, True])
def test_onnx_products_are_exact_for_the_largest_values(needs_eight_bits, tmp_path, monkeypatch):
    class Saturated(torch.nn.Module):
        def __init__(self, bits):
            super().__init__()
            signs = torch.tensor([[1.0], [-1.0]])
            self.product = Int8Product(signs.expand(2, 768), bits)
            self.bias = torch.nn.Buffer(torch.tensor([1.0, 2.0]))

        def forward(self, tokens):
            return self.product(tokens[..., None].expand(-1, -1, 768).float(), self.bias)

    monkeypatch.setattr(int7_graph, "quantized", lambda _, bits: Saturated(bits))
    network = replace(NETWORK, needs_eight_bits=needs_eight_bits)
    [found] = onnxruntime._build(network, tmp_path)([(np.array([255, 1, 300]),)])
    sums = 768 * np.array([[255], [1], [255]])
    assert found == pytest.approx(sums * [1, -1] + [1, 2], rel=1e-6)


def test_onnx_runtime_keeps_nothing_for_usage_reports(tmp_path):
    code = "import polarwatch.inference.backends.onnxruntime"
    python(code, HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path), ORT_DISABLE_TELEMETRY="")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("per_token_layers", [0, 1])
def test_an_input_a_hundred_times_the_rest_costs_no_accuracy(per_token_layers):
    tokens = torch.from_numpy(texts([128])[0][0])[None]
    exact = NETWORK.load()(tokens)
    found = quantized(replace(NETWORK, per_token_layers=per_token_layers))(tokens)
    assert (found - exact).square().mean().sqrt() < 0.02 * exact.std()
