"""Compile the pickled network on standard input into the given folder, and check the result."""

import copy
import pickle
import sys
from pathlib import Path

import torch

from polarwatch.inference.backends.int8 import import_openvino, openvino_runner
from polarwatch.inference.backends.network import Network
from polarwatch.inference.backends.pytorch import torch_runner
from polarwatch.inference.backends.quantization import quantize
from polarwatch.records import InputError


def export(network: Network, folder: Path) -> None:
    module = network.load()
    reference = torch_runner(copy.deepcopy(module))
    calibration = [tuple(map(torch.from_numpy, inputs)) for inputs in network.calibration()]
    quantize(module, calibration)

    # torch.export takes an axis of size 1 to be fixed, so the example is a batch of two or more.
    example = tuple(torch.cat([one, one]) for one in calibration[0])
    axes = [dict.fromkeys(range(one.dim()), torch.export.Dim.AUTO) for one in example]
    with torch.no_grad():
        program = torch.export.export(module, example, dynamic_shapes=axes)
    openvino, model = import_openvino(), folder / "model.xml"
    openvino.save_model(openvino.convert_model(program), model, compress_to_fp16=False)

    if fault := network.check(openvino_runner(model), reference):
        (folder / "unfit.txt").write_text(fault)


if __name__ == "__main__":
    try:
        export(pickle.load(sys.stdin.buffer), Path(sys.argv[1]))
    except InputError as error:
        sys.exit(str(error))
