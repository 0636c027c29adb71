"""What every backend is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from polarwatch.records import InputError
from polarwatch.settings import read_settings

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import nn
    from torch.export import ExportedProgram

Arrays = tuple["NDArray[Any]", ...]  # a text's token ids, then its other inputs: int64, 0 pads
Runner = Callable[[Sequence[Arrays]], list["NDArray[Any]"]]  # for each text, its fp32 output


class BackendUnfit(InputError):
    """The backend does not work on this machine, or failed its check against fp32."""


class BackendAbsent(BackendUnfit):
    """The machine lacks what the backend needs, as most machines do."""


@dataclass(frozen=True)
class Network:
    """A model as the backends see it. Its functions are module-level, and import torch late.

    The module takes batches of texts. A text's output has a row for each row of its last input.
    """

    name: str  # of its folder in the cache, so it must change with the weights
    largest: tuple[tuple[int, ...], ...]  # the largest shape of each input of one text
    load: Callable[[], "nn.Module"]
    calibration: Callable[[], list[Arrays]]
    check: Callable[[Runner, Runner], str | None]  # how a runner differs from fp32, if too much
    per_token_layers: int = 0  # the first this many get per-token int8 scales: finer but slower
    needs_eight_bits: bool = False  # its weights lose too much in the seven of the recipe int7

    def exported(self, module: "nn.Module") -> "ExportedProgram":
        """The module as a graph in which every axis of every input may vary in size."""
        import torch

        example = tuple(
            torch.ones(2, *(size // 2 for size in shape), dtype=torch.int64)
            for shape in self.largest
        )
        axes = [dict.fromkeys(range(one.dim()), torch.export.Dim.DYNAMIC) for one in example]
        with torch.no_grad():
            return torch.export.export(module, example, dynamic_shapes=axes)


def threads() -> int:
    """The cores that inference may use: as asked, or all that affinity and a container allow."""
    if asked := read_settings().threads:
        if not asked.isdecimal() or not int(asked):
            raise InputError(f"POLARWATCH_THREADS is {asked!r}, and should be a number of cores.")
        return int(asked)
    from joblib import cpu_count

    return int(cpu_count())
