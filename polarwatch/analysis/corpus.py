"""What `explain`, `discover`, `passages` and `audit` read, from files or the database."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.polarization import Units
from polarwatch.analysis.sample import Sample
from polarwatch.periods import Period
from polarwatch.results import Attention, Quote, Term
from polarwatch.study import Study

MOST_MENTIONS = 20_000  # a side, that are read at once: 60 MB of vectors


@dataclass(frozen=True, slots=True)
class Use:
    """A mention that is not a repeat, with what the models found."""

    quote: Quote
    unit: str  # its name differs between files and a database, so no result may depend on it
    is_named: bool  # whether `quote.speaker` is a show or a public account
    fingerprint: int
    vector: NDArray[np.float32]
    regard: float | None = None  # the keyword's Oppose-Advocate, if it has been scored


@dataclass(frozen=True, slots=True)
class Stance:
    """A mention that the regard gap counts. The fields are as in `Use`."""

    quote: Quote
    unit: str
    regard: float


def units_of(uses: Iterable[Use]) -> Units:
    return Units.gather((use.unit, 1.0, use.vector) for use in uses)


def vectors_of(uses: Iterable[Use]) -> NDArray[np.float32]:
    return np.array([use.vector for use in uses])


class Corpus(Protocol):
    @property
    def study(self) -> Study: ...

    @property
    def regard_model(self) -> str:
        """The identity of the model behind `stances`."""

    def spans(self, dates: Period) -> dict[str, Period]:
        """For each medium, the days among `dates` from its first record to its last."""

    def uses(self, keyword: str, medium: str, dates: Period, sample: int | None) -> list[Use]:
        """In order of time. With `sample`, each side's that many with the least fingerprints."""

    def stances(self, keyword: str, medium: str, dates: Period, sample: int) -> list[Stance]:
        """Those of `uses` that are scored for regard. It needs no encoder."""

    def attention(self, keyword: str, medium: str, dates: Period) -> list[Attention]:
        """A row for each pair of sides of which at least one used the keyword."""

    def quotes(
        self, keyword: str | None, medium: str, dates: Period, search: str = ""
    ) -> Iterator[Quote]:
        """In order of time: the mentions that are not repeats, or with no keyword whole records.

        It may leave out those that lack a word of `search`.
        """

    def sample(self, medium: str, dates: Period, size: int | None = None) -> Sample:
        """Each side's first texts by `draw`. Of copies, the earliest counts."""

    def vocabulary(self, medium: str, dates: Period, sample: int | None = None) -> list[Term]:
        """The terms of that sample for each pair of sides, best first."""
