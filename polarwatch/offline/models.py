"""The models, loaded when they are first needed."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import Encoder, embed_groups, load_encoder
from polarwatch.inference.regard.scorer import Scorer, load_scorer
from polarwatch.records import Passage

STEP = 512  # texts between two reports of progress

Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
T = TypeVar("T")
R = TypeVar("R")

# A notebook calls again and again, and a model takes seconds to load.
_encoder = lru_cache(1)(load_encoder)


@lru_cache(1)
def _scorer(backend: Backend, weights: Path | None, _saved: float | None) -> Scorer:
    """`_saved` tells apart weights that were trained again under one name."""
    return load_scorer(backend, weights)


def no_progress(_: str) -> AbstractContextManager[Callable[[int, int], None]]:
    return nullcontext(lambda done, total: None)


@dataclass(frozen=True)
class Models:
    backend: Backend = Backend.AUTO
    weights: Path | None = None  # of the regard model
    progress: Progress = no_progress  # takes what is being done, and yields a callback
    vectors: dict[Passage, NDArray[np.float32]] = field(default_factory=dict, init=False)

    @property
    def encoder(self) -> Encoder:
        return _encoder(self.backend)

    @property
    def scorer(self) -> Scorer:
        saved = self.weights.stat().st_mtime if self.weights and self.weights.exists() else None
        return _scorer(self.backend, self.weights, saved)

    def embed(self, passages: Sequence[Passage]) -> NDArray[np.float32]:
        """The vectors are kept, so that a report embeds each passage once."""
        new = list(dict.fromkeys(one for one in passages if one not in self.vectors))
        parts = self.in_steps("Embedding", lambda part: self.encoder.embed(part), new)
        self.vectors.update(zip(new, chain(*parts), strict=True))
        return np.array([self.vectors[one] for one in passages])

    def embed_texts(self, groups: Sequence[Sequence[Passage]]) -> list[NDArray[np.float32]]:
        """The vectors of each group, which holds the passages of one text."""
        embed = partial(embed_groups, self.encoder.embed)
        return [one for part in self.in_steps("Embedding", embed, groups) for one in part]

    def in_steps(self, doing: str, run: Callable[[Sequence[T]], R], items: Sequence[T]) -> list[R]:
        results = []
        with self.progress(doing) as show:
            for done in range(0, len(items), STEP):
                show(done, len(items))
                results.append(run(items[done : done + STEP]))
        return results
