"""The datasets that training draws examples from, and how often it draws from each."""

from collections.abc import Sequence
from dataclasses import dataclass

from polarwatch.inference.regard.examples import Example
from polarwatch.records import InputError
from polarwatch.training.labels import written_sentences


@dataclass(frozen=True, slots=True)
class Dataset:
    name: str
    examples: Sequence[Example]
    draws: float  # how often it is drawn from, relative to the other datasets
    weight: float = 1.0  # of its scores in the loss
    swaps: float = 0.5  # the share of its names that are swapped
    twins: float = 0.5  # the share of its examples paired with a twin: a copy with other names


def written_datasets() -> list[Dataset]:
    """Always included: only these label every span and axis, and counter bias between groups."""
    return [
        Dataset("written", list(written_sentences("train")), 11_000, twins=0.4),
        Dataset("groups", list(written_sentences("train", "groups")), 4000, swaps=1, twins=1),
        Dataset("pairs", list(written_sentences("train", "pairs")), 3000, weight=2, twins=0.2),
    ]


def distilled_dataset(examples: list[Example]) -> Dataset:
    if not examples:
        raise InputError("--distil: no short sentence with a character in it was labelled in time.")
    return Dataset("distilled", examples, min(3 * len(examples), 1500), weight=0.5)


def own_dataset(examples: list[Example], others: list[Dataset]) -> Dataset:
    """The user's labels make up half of all examples drawn."""
    return Dataset("own", examples, sum(dataset.draws for dataset in others))
