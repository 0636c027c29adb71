"""The subject of a result: one keyword in one medium, between two sides."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

from polarwatch.study import Study


@dataclass(frozen=True, order=True)
class Subject:
    keyword: str
    medium: str
    side_a: str
    side_b: str

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls(row.keyword, row.medium, row.side_a, row.side_b)

    @property
    def sides(self) -> tuple[str, str]:
        return self.side_a, self.side_b

    def __str__(self) -> str:
        return f"{self.keyword} in {self.medium}, {self.side_a} and {self.side_b}"


def subjects_of(study: Study, keyword: str, medium: str) -> list[Subject]:
    """One for each two sides of the medium, in the study's order."""
    return [Subject(keyword, medium, *sides) for sides in combinations(study.sides_in(medium), 2)]
