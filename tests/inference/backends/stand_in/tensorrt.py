"""The calls that polarwatch makes to TensorRT, served by ONNX Runtime on host memory.

It holds the caller to TensorRT's documented rules for profiles, shapes and addresses. It says
nothing about what TensorRT itself makes of the graph.
"""

import ctypes
import enum
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime

__version__ = "stand-in"

TensorIOMode = enum.Enum("TensorIOMode", "INPUT OUTPUT")


class Logger:
    WARNING = 2

    def __init__(self, severity):
        assert severity == self.WARNING


class Profile(dict):
    def set_shape(self, name, smallest, usual, largest):
        assert all(0 <= a <= b <= c for a, b, c in zip(smallest, usual, largest, strict=True))
        self[name] = smallest, largest


class Config(list):
    def add_optimization_profile(self, profile):
        self.append(dict(profile))
        return len(self) - 1


class Builder:
    create_optimization_profile, create_builder_config = Profile, Config

    def __init__(self, logger):
        assert isinstance(logger, Logger)

    def create_network(self, flags):
        return SimpleNamespace()

    def build_serialized_network(self, network, config):
        return memoryview(pickle.dumps((network.graph, config[0])))


class OnnxParser:
    def __init__(self, network, logger):
        self.network = network

    def parse_from_file(self, path):
        self.network.graph = Path(path).read_bytes()
        self.network.get_input = onnxruntime.InferenceSession(path).get_inputs().__getitem__
        return True


class Runtime:
    def __init__(self, logger):
        assert isinstance(logger, Logger)

    def deserialize_cuda_engine(self, saved):
        return Engine(*pickle.loads(saved))


class Engine:
    """It is its own execution context."""

    def __init__(self, graph, profile):
        self.session, self.profile = onnxruntime.InferenceSession(graph), profile
        [self.output] = (output.name for output in self.session.get_outputs())
        self.get_tensor_name = [self.output, *profile].__getitem__
        self.num_io_tensors = len(profile) + 1
        self.shapes, self.addresses = {}, {}

    def get_tensor_mode(self, name):
        return TensorIOMode.OUTPUT if name == self.output else TensorIOMode.INPUT

    def create_execution_context(self):
        return self

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return all(a <= size <= b for size, a, b in zip(shape, *self.profile[name], strict=True))

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True

    def get_tensor_shape(self, name):
        zeros = {one: np.zeros(shape, np.int64) for one, shape in self.shapes.items()}
        return self.session.run([name], zeros)[0].shape

    def execute_async_v3(self, stream):
        def memory(name, kind, shape):
            pointer = ctypes.cast(self.addresses.pop(name), ctypes.POINTER(kind))
            return np.ctypeslib.as_array(pointer, shape)

        inputs = {name: memory(name, ctypes.c_int64, shape) for name, shape in self.shapes.items()}
        [output] = self.session.run(None, inputs)
        assert output.dtype == np.float32
        memory(self.output, ctypes.c_float, output.shape)[:] = output
        return True
