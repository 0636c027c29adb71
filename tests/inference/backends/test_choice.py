import logging
import os
import subprocess
import sys

import pytest
from tiny_network import FUSSY, NETWORK

from polarwatch.inference import backends
from polarwatch.inference.backends import RECIPES, Backend, cuda, load_runner, openvino
from polarwatch.inference.backends.network import BackendAbsent, BackendUnfit
from polarwatch.inference.encoder import encoder_identity

EVERY = set(RECIPES)
NO_GPU = EVERY - {Backend.TENSORRT, Backend.CUDA}
NO_VNNI = NO_GPU - {Backend.OPENVINO}


@pytest.fixture
def machine_with(monkeypatch):
    def install(present):
        def start(backend, network, required):
            if backend not in present:
                raise BackendAbsent("it is absent")

        monkeypatch.setattr(backends, "_start", start)

    return install


@pytest.mark.parametrize(
    ("present", "stored", "chosen"),
    [
        (EVERY, None, Backend.TENSORRT),
        (EVERY - {Backend.TENSORRT}, None, Backend.CUDA),
        (NO_GPU, None, Backend.OPENVINO),
        (NO_VNNI, None, Backend.ONNXRUNTIME),
        (NO_VNNI, encoder_identity(Backend.TORCH), Backend.OPENVINO_FP32),
        (EVERY, encoder_identity(Backend.OPENVINO), Backend.OPENVINO),
        (EVERY, encoder_identity(Backend.ONNXRUNTIME), Backend.ONNXRUNTIME),
        (EVERY, "regard-0a1b/fp32/window128.16-1", Backend.OPENVINO_FP32),
        (EVERY, encoder_identity(Backend.TORCH), Backend.OPENVINO_FP32),
        ({Backend.TORCH}, encoder_identity(Backend.OPENVINO_FP32), Backend.TORCH),
        (EVERY, encoder_identity(Backend.CUDA), Backend.TENSORRT),
        (EVERY - {Backend.TENSORRT}, encoder_identity(Backend.TENSORRT), Backend.CUDA),
    ],
)
def test_auto_takes_the_fastest_with_the_stored_recipe(machine_with, present, stored, chosen):
    machine_with(present)
    assert load_runner(NETWORK, Backend.AUTO, stored)[0] is chosen


def test_auto_says_which_and_why(machine_with, caplog):
    machine_with(EVERY - {Backend.TENSORRT})
    with caplog.at_level(logging.INFO):
        load_runner(NETWORK, Backend.AUTO)
    assert caplog.messages == [
        "tiny runs on cuda, as the fastest that works here. Not tensorrt: it is absent."
    ]


def test_a_machine_without_a_gpu_does_not_add_to_a_database_filled_by_one(machine_with):
    machine_with(NO_GPU)
    with pytest.raises(BackendUnfit, match="tensorrt or cuda, as the database was filled in fp16"):
        load_runner(NETWORK, Backend.AUTO, encoder_identity(Backend.CUDA))


def test_a_backend_asked_for_by_name_is_never_replaced(machine_with):
    machine_with(NO_GPU)
    with pytest.raises(BackendAbsent, match="Not cuda: it is absent"):
        load_runner(NETWORK, Backend.CUDA)


@pytest.mark.slow
def test_a_faulty_backend_is_passed_over_with_a_warning(own_cache, monkeypatch, caplog):
    def broken():
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(cuda, "find_gpu", broken)
    monkeypatch.setattr(openvino, "products_overflow", lambda: False)
    with pytest.raises(BackendUnfit, match="differs from fp32"):
        load_runner(FUSSY, Backend.OPENVINO)
    assert load_runner(FUSSY, Backend.AUTO)[0] is Backend.OPENVINO_FP32
    assert caplog.records[-1].levelno == logging.WARNING
    assert "Not cuda: CUDA error: out of memory." in caplog.text
    assert "Not openvino: it is not accurate enough here" in caplog.text


@pytest.mark.slow
def test_a_model_that_needs_more_than_7_bits_gets_fp32_without_a_warning(
    own_cache, monkeypatch, caplog
):
    def absent():
        raise BackendAbsent("there is no NVIDIA driver")

    monkeypatch.setattr(cuda, "find_gpu", absent)
    monkeypatch.setattr(openvino, "products_overflow", lambda: True)
    monkeypatch.setattr(openvino, "_runner", lambda _: None)
    monkeypatch.setattr(openvino, "built", lambda *_: None)
    with caplog.at_level(logging.INFO):
        assert load_runner(FUSSY, Backend.AUTO)[0] is Backend.OPENVINO_FP32
    assert "Not onnxruntime: it is not accurate enough here" in caplog.text
    assert {record.levelno for record in caplog.records} == {logging.INFO}
    with pytest.raises(BackendUnfit, match="differs from fp32") as refusal:
        load_runner(FUSSY, Backend.ONNXRUNTIME)
    assert not isinstance(refusal.value, BackendAbsent)  # which tests of a backend take to skip


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the affinity")
@pytest.mark.slow
def test_only_the_allowed_cores_are_used():
    code = "from polarwatch.inference.backends.network import threads; print(threads())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        env=os.environ | {"POLARWATCH_THREADS": ""},
        preexec_fn=lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
    )
    assert printed == b"1\n"
