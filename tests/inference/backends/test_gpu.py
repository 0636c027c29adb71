"""What can be shown of the GPU backends without a GPU."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import onnx
import onnxruntime
import pytest
from tiny_network import NETWORK, error, texts

from polarwatch.inference.backends import Backend, cuda, engine, load_runner
from polarwatch.inference.backends.fp16_graph import save_graph
from polarwatch.inference.backends.pytorch import torch_runner
from polarwatch.inference.encoder import KEYWORD_NETWORK
from polarwatch.inference.regard.scorer import WEIGHTS, regard_network

pytestmark = pytest.mark.slow

# Each is listed as supported in docs/operators.md of onnx/onnx-tensorrt.
OPERATORS = {
    *("Add", "Cast", "Concat", "Div", "Equal", "Erf", "Expand", "Gather", "GatherElements"),
    *("Gemm", "IsNaN", "LayerNormalization", "MatMul", "Mul", "Not", "ReduceSum", "Reshape"),
    *("Shape", "Slice", "Softmax", "Split", "Squeeze", "Sub", "Transpose", "Unsqueeze", "Where"),
}


@pytest.fixture
def host_as_gpu(own_cache, monkeypatch):
    stand_in = str(Path(__file__).with_name("stand_in"))
    monkeypatch.setenv("PYTHONPATH", stand_in, prepend=os.pathsep)
    monkeypatch.syspath_prepend(stand_in)
    monkeypatch.setitem(sys.modules, "tensorrt", None)  # so that it is put back afterwards
    del sys.modules["tensorrt"]
    monkeypatch.setattr(cuda, "find_gpu", lambda: cuda.Gpu("the host", "cpu"))
    engine._tensorrt.cache_clear()
    yield
    engine._tensorrt.cache_clear()


@pytest.mark.parametrize(
    "network", [KEYWORD_NETWORK, regard_network(WEIGHTS)], ids=["keywords", "regard"]
)
def test_fp16_graph_passes_the_self_check_in_onnx_runtime(network, tmp_path):
    save_graph(network, path := tmp_path / "model.onnx")
    graph = onnx.load(path).graph
    assert {node.op_type for node in graph.node} <= OPERATORS
    matrices = [one for one in graph.initializer if len(one.dims) > 1 and min(one.dims) > 1]
    assert {one.data_type for one in matrices} == {onnx.TensorProto.FLOAT16}

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [one.name for one in session.get_inputs()]
    runner = cuda.BATCHING.runner(
        lambda batches: [session.run(None, dict(zip(names, b, strict=True)))[0] for b in batches]
    )
    assert network.check(runner, torch_runner(network)) is None


def test_engine_is_built_once_for_a_gpu_and_again_when_damaged(host_as_gpu, own_cache, caplog):
    _, runner = load_runner(NETWORK, Backend.TENSORRT)
    assert error(runner, torch_runner(NETWORK)) < 0.01
    assert [len(output) for output in runner(texts([9] * 70 + [128]))] == [9] * 70 + [128]
    with pytest.raises(RuntimeError, match="TensorRT refused shape"):
        runner(texts([129]))

    [saved] = own_cache.glob("*/model.engine")
    assert saved.parent.stat().st_mode & 0o777 == 0o700
    written = saved.stat().st_mtime_ns
    load_runner(NETWORK, Backend.TENSORRT)
    assert saved.stat().st_mtime_ns == written

    saved.write_bytes(saved.read_bytes()[:-1])
    _, runner = load_runner(NETWORK, Backend.TENSORRT)
    assert "does not match its checksum" in caplog.text
    assert error(runner, torch_runner(NETWORK)) < 0.01


def test_engine_is_kept_apart_by_model_precision_version_gpu_and_shapes(host_as_gpu, monkeypatch):
    keys = set()

    def note(name, build):
        keys.add(name)
        raise LookupError

    def ask(network=NETWORK, recipe="fp16-1"):
        with pytest.raises(LookupError):
            engine.tensorrt_runner(network, recipe)

    monkeypatch.setattr("polarwatch.inference.backends.building.cached", note)
    ask(), ask(), ask(replace(NETWORK, name="other")), ask(recipe="fp16-2")
    ask(replace(NETWORK, largest=((64,),)))
    monkeypatch.setattr("tensorrt.__version__", "newer")
    ask()
    monkeypatch.setattr(cuda, "find_gpu", lambda: cuda.Gpu("another", "cpu"))
    ask()
    assert len(keys) == 6


def test_pytorch_in_fp16_is_checked_and_runs(host_as_gpu):
    _, runner = load_runner(NETWORK, Backend.CUDA)
    assert 0 < error(runner, torch_runner(NETWORK)) < 0.01
