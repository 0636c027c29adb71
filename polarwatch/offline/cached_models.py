"""Each model behind the cache. It is loaded only when an output is missing there."""

import json
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import index
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends import RECIPES, Backend
from polarwatch.inference.encoder import Encoder, embed_groups
from polarwatch.inference.regard.decoding import AXES
from polarwatch.inference.regard.scorer import Bounds, Scorer
from polarwatch.offline.cache import OutputCache, Question
from polarwatch.records import InputError, Passage, Span

Model = TypeVar("Model")
_Asked = tuple[str, tuple[Bounds, ...] | None]  # a text, and the bounds to score or None to find

_IDENTITIES = "identities"  # in the place of an identity, for the entries that hold one


class CachedModel(Generic[Model]):
    """Only loading shows which precision `auto` gives, so the cache remembers the last identity.

    `name` must change whenever the identity does, apart from the precision. `load` returns the
    identity and the model.
    """

    def __init__(
        self, cache: OutputCache, name: str, backend: Backend, load: Callable[[], tuple[str, Model]]
    ) -> None:
        self._cache, self._load, self._has_answered = cache, load, False
        self._choice = name, backend, platform.node(), *RECIPES.values()
        self._identity = cache.get(_IDENTITIES, [self._choice]).get(self._choice, b"").decode()

    @property
    def identity(self) -> str:
        """That of all the outputs that this object gives."""
        identity = self._identity or self._loaded[0]
        self._has_answered = True
        return identity

    def look_up(self, question: Question) -> bytes | None:
        """A result that was derived from the model's outputs. It never loads the model."""
        answer = self._stored([question]).get(question)
        self._has_answered |= answer is not None
        return answer

    def store(self, answers: Mapping[Question, bytes]) -> None:
        if self._identity:
            self._cache.put(self._identity, answers)

    def _stored(self, questions: Iterable[Question]) -> dict[Question, bytes]:
        return self._cache.get(self._identity, questions) if self._identity else {}

    def _outputs(
        self, questions: Sequence[Question], run: Callable[[Model, list[Question]], list[bytes]]
    ) -> list[bytes]:
        """`run` is given each question that the cache cannot answer, once."""
        distinct, assumed = dict.fromkeys(questions), self._identity
        found = self._stored(distinct)
        if missing := [question for question in distinct if question not in found]:
            identity, model = self._loaded
            if identity != assumed:
                return self._outputs(questions, run)
            new = dict(zip(missing, run(model, missing), strict=True))
            self.store(new)
            found |= new
        self._has_answered |= bool(found)
        return [found[question] for question in questions]

    @cached_property
    def _loaded(self) -> tuple[str, Model]:
        identity, model = self._load()
        self._cache.put(_IDENTITIES, {self._choice: identity.encode()})
        if self._has_answered and identity != self._identity:
            raise InputError(
                f"This machine now runs '{identity}'. The outputs read from the cache so far are "
                f"of '{self._identity}', and the two cannot be compared. Run this again, and it "
                "will use only the new one."
            )
        self._identity = identity
        return identity, model


class CachedEncoder(CachedModel[Encoder]):
    def embed_groups(self, groups: Sequence[Sequence[Passage]]) -> list[NDArray[np.float32]]:
        """The vectors of each group, which holds passages of one text and is cached as a whole."""
        asked = [(group[0].text, tuple((one.start, one.end) for one in group)) for group in groups]

        def run(encoder: Encoder, missing: list[tuple[str, tuple[Bounds, ...]]]) -> list[bytes]:
            own = [[Passage(text, *one) for one in bounds] for text, bounds in missing]
            return [x.astype(np.float32).tobytes() for x in embed_groups(encoder.embed, own)]

        return [
            np.frombuffer(output, np.float32).reshape(len(group), -1)
            for group, output in zip(groups, self._outputs(asked, run), strict=True)
        ]


class CachedScorer(CachedModel[Scorer]):
    def score(
        self, texts: Sequence[str], spans: Sequence[Sequence[Bounds] | None] | None = None
    ) -> list[list[Span]]:
        """As `Scorer.score`. A span is stored without its words."""
        asked = [
            (text, None if bounds is None else tuple((index(a), index(b)) for a, b in bounds))
            for text, bounds in zip(
                texts, [None] * len(texts) if spans is None else spans, strict=True
            )
        ]

        def run(scorer: Scorer, missing: list[_Asked]) -> list[bytes]:
            scored = scorer.score([text for text, _ in missing], [its for _, its in missing])
            stored = "start", "end", "kind", *AXES
            rows = ([[getattr(span, name) for name in stored] for span in own] for own in scored)
            return [json.dumps(own).encode() for own in rows]

        return [
            [Span(start, end, text[start:end], *rest) for start, end, *rest in json.loads(output)]
            for text, output in zip(texts, self._outputs(asked, run), strict=True)
        ]
