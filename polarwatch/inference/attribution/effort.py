"""How much work attribution may do."""

import time
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polarwatch.records import InputError, explain
from polarwatch.settings import read_settings

BUDGET_CORES = 2  # `minutes` assumes this many cores; one core takes twice as long


class Effort(BaseModel):
    model_config = ConfigDict(frozen=True)

    minutes: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 15  # for each topic
    epochs: Annotated[int, Field(ge=0)] = 6  # of fine-tuning, at most, as in the paper
    sample: Annotated[int, Field(ge=200, le=200_000)] = 10_000  # passages of both sides together
    layers: Annotated[int, Field(ge=1, le=12)] = 3  # BERT layers kept, from the bottom

    @property
    def cpu_seconds(self) -> float:
        return self.minutes * 60 * BUDGET_CORES


def chosen_effort(**given: float | None) -> Effort:
    """What is given, else what the POLARWATCH_WORDS_* variables say, else the defaults."""
    fields: dict[str, object] = {
        name: value
        for name in Effort.model_fields
        if (value := read_settings().words.get(name.upper()))
    }
    fields |= {name: value for name, value in given.items() if value is not None}
    try:
        return Effort.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"The settings for word lists are wrong: {explain(error)}") from None


@dataclass(frozen=True)
class Budget:
    """A limit on CPU time, not wall time, so that a busy machine gives the same quality."""

    seconds: float
    started: float = field(default_factory=time.process_time)

    @property
    def spent(self) -> float:
        return time.process_time() - self.started

    def is_past(self, share: float) -> bool:
        return self.spent > share * self.seconds
