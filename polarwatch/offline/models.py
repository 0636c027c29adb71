"""The models as the analyses of files use them: cached, in steps, and loaded only if needed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import Encoder, encoder_identity, load_encoder
from polarwatch.inference.regard.scorer import (
    WEIGHTS,
    Scorer,
    load_scorer,
    regard_network,
    scorer_identity,
)
from polarwatch.offline.cache import OutputCache
from polarwatch.offline.cached_models import CachedEncoder, CachedScorer
from polarwatch.records import Passage

STEP = 512  # texts between two reports of progress, and two writes to the cache
HELD = 16 * STEP  # vectors that `embed_each` holds at a time: 25 MB

Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
T = TypeVar("T")
R = TypeVar("R")

# A notebook calls again and again, and a model takes seconds to load.
_encoder = lru_cache(1)(load_encoder)


@lru_cache(1)
def _scorer(backend: Backend, weights: Path | None, _name: str) -> Scorer:
    """`_name` tells apart weights that were trained again under one path."""
    return load_scorer(backend, weights)


def no_progress(_: str) -> AbstractContextManager[Callable[[int, int], None]]:
    return nullcontext(lambda done, total: None)


@dataclass(frozen=True)
class Models:
    backend: Backend = Backend.AUTO
    weights: Path | None = None  # of the regard model
    progress: Progress = no_progress  # takes what is being done, and yields a callback

    @cached_property
    def _cache(self) -> OutputCache:
        return OutputCache()

    @cached_property
    def encoder(self) -> CachedEncoder:
        def load() -> tuple[str, Encoder]:
            encoder = _encoder(self.backend)
            return encoder_identity(encoder.backend), encoder

        return CachedEncoder(self._cache, encoder_identity(Backend.TORCH), self.backend, load)

    @cached_property
    def scorer(self) -> CachedScorer:
        name = scorer_identity(regard_network(self.weights or WEIGHTS), Backend.TORCH)

        def load() -> tuple[str, Scorer]:
            scorer = _scorer(self.backend, self.weights, name)
            return scorer.identity, scorer

        return CachedScorer(self._cache, name, self.backend, load)

    def embed_each(self, passages: Sequence[Passage]) -> Iterator[NDArray[np.float32]]:
        """Each passage's vector in turn, in memory that does not grow with their number."""
        with self.progress("Embedding") as show:
            for first in range(0, len(passages), HELD):
                held = passages[first : first + HELD]
                # Texts of like length fill the encoder's batches, and one text's passages its pass.
                distinct = sorted(dict.fromkeys(held), key=lambda one: (len(one.text), one.text))
                vectors: dict[Passage, NDArray[np.float32]] = {}
                for done in range(0, len(distinct), STEP):
                    show(first + done, len(passages))
                    part = distinct[done : done + STEP]
                    found = self.encoder.embed_groups([[one] for one in part])
                    vectors.update(zip(part, np.concatenate(found), strict=True))
                yield from (vectors[one] for one in held)

    def embed_texts(self, groups: Sequence[Sequence[Passage]]) -> list[NDArray[np.float32]]:
        """The vectors of each group, which holds the passages of one text."""
        parts = self.in_steps("Embedding", self.encoder.embed_groups, groups)
        return [one for part in parts for one in part]

    def in_steps(self, doing: str, run: Callable[[Sequence[T]], R], items: Sequence[T]) -> list[R]:
        results = []
        with self.progress(doing) as show:
            for done in range(0, len(items), STEP):
                show(done, len(items))
                results.append(run(items[done : done + STEP]))
        return results
