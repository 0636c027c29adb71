"""From texts to padded batches, and back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends.network import Arrays, Runner

PART = 512  # texts that go to a backend at once; then other threads may use it

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parts(work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Two parts at a time, so that one is tokenized or decoded while the model runs the other."""
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(work, (items[at : at + PART] for at in range(0, len(items), PART)))


@dataclass(frozen=True)
class Batching:
    """Texts share a batch only if they pad to the same length, so batching adds no padding."""

    step: int  # the last axis of every input is padded to a multiple of this
    sizes: Sequence[int]  # the numbers of texts that a batch may have, 1 among them
    tokens: int  # the most in a batch, with padding

    def runner(
        self, run: Callable[[Iterable[Arrays]], Iterable[NDArray[Any]]], cores: int = 1
    ) -> Runner:
        """`run` maps batches to outputs, both with texts on axis 0, on this many cores."""

        def run_texts(texts: Sequence[Arrays]) -> list[NDArray[Any]]:
            # The largest go first, so that the cores finish together.
            groups = sorted(self._groups(texts, cores), key=lambda g: -len(g) * len(texts[g[0]][0]))
            results = run(self._stack([texts[index] for index in group]) for group in groups)
            outputs = {
                index: output[: len(texts[index][-1])]
                for group, result in zip(groups, results, strict=True)
                for index, output in zip(group, result, strict=True)
            }
            return [outputs[index] for index in range(len(texts))]

        return run_texts

    def _groups(self, texts: Sequence[Arrays], cores: int) -> Iterator[list[int]]:
        by_length = defaultdict(list)
        for index, (tokens, *_) in enumerate(texts):
            by_length[self._padded(len(tokens))].append(index)
        for length, left in by_length.items():
            while left:
                most = max(1, min(len(left), self.tokens // length, len(texts) // cores))
                size = max(size for size in self.sizes if size <= most)
                yield left[:size]
                del left[:size]

    def _stack(self, texts: Sequence[Arrays]) -> Arrays:
        batch = []
        for arrays in zip(*texts, strict=True):
            *outer, last = map(max, zip(*(array.shape for array in arrays), strict=True))
            batch.append(np.zeros((len(arrays), *outer, self._padded(last)), np.int64))
            for row, array in zip(batch[-1], arrays, strict=True):
                row[tuple(map(slice, array.shape))] = array
        return tuple(batch)

    def _padded(self, length: int) -> int:
        return length + -length % self.step
