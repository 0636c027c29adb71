"""A blind sample of mentions for a coder, and the key that says whose they are."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from polarwatch.analysis.audit import CodedSide
from polarwatch.analysis.corpus import Stance
from polarwatch.analysis.words import ADDRESS
from polarwatch.results import Quote
from polarwatch.subjects import Subject

# No spreadsheet takes ten consonants for a number or a date.
_ID_LETTERS, _ID_LENGTH = "bcdfghjkmnpqrstvwxz", 10


class SideKey(BaseModel):
    """The model's score and a number for the unit, for each of a side's mentions."""

    scores: list[Annotated[float, Field(ge=-1, le=1)]]
    units: list[Annotated[int, Field(ge=0, lt=2**31)]]
    drawn: dict[str, int]  # by its id on the sheet, a mention's index in those lists

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        mentions = range(len(self.scores))
        if len(self.units) != len(mentions) or any(x not in mentions for x in self.drawn.values()):
            raise ValueError("its lists do not match")
        return self

    def with_codes(self, codes: Mapping[str, float]) -> CodedSide:
        own = {index: codes[name] for name, index in self.drawn.items() if name in codes}
        return CodedSide(
            *(np.array(self.scores), np.array(self.units)),
            *(np.array(list(own), int), np.array(list(own.values()))),
        )


class Key(BaseModel):
    """The mentions as they were at the draw, so that later records and models change nothing.

    It holds no text, name or id of a record.
    """

    subject: Subject
    first_day: date  # of the medium's records within the dates
    last_day: date
    dates: tuple[date, date]  # as they were asked for
    model: str
    synthetic: bool
    sides: tuple[SideKey, SideKey]

    @property
    def ids(self) -> list[str]:
        """In the order of the sheet."""
        return sorted(name for side in self.sides for name in side.drawn)


def draw(sides: Sequence[Sequence[Stance]], each: int) -> tuple[list[SideKey], dict[str, str]]:
    """Up to `each` mentions a side, at random. Returns the keys, and the passages in order of id.

    The mentions seed the draw, and their scores do not. So the same mentions give the same sheet
    under any model, a larger sheet holds a smaller one, and other mentions give other ids.
    """
    seed = hashlib.blake2b()
    for quote in (one.quote for own in sides for one in own):
        seed.update(json.dumps([quote.side, quote.text, quote.start, quote.end]).encode())
    random, keys, passages = np.random.default_rng(list(seed.digest())), [], dict[str, str]()
    for own in sides:
        order = random.permutation(len(own)).tolist()
        letters = random.choice(list(_ID_LETTERS), (len(own), _ID_LENGTH))
        drawn = dict(zip(map("".join, letters[:each]), order, strict=False))
        passages |= {name: blind_passage(own[index].quote) for name, index in drawn.items()}
        numbers = dict[str, int]()
        units = [numbers.setdefault(one.unit, len(numbers)) for one in own]
        keys.append(SideKey(scores=[one.regard for one in own], units=units, drawn=drawn))
    return keys, dict(sorted(passages.items()))


def blind_passage(quote: Quote) -> str:
    """On one line, with the keyword as [[this]]. A handle or a link could tell whose it is."""

    def masked(text: str) -> str:
        text = ADDRESS.sub(lambda found: "(link)" if "://" in found[0] else "@…", text)
        return text.replace("[", "(").replace("]", ")")

    before, after = masked(quote.text[: quote.start]), masked(quote.text[quote.end :])
    words = f"{before}[[{quote.text[quote.start : quote.end]}]]{after}".split()
    return "".join(filter(str.isprintable, " ".join(words)))
