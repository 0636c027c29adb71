"""Reading labels: a user's JSON Lines files, and the model-labelled sentences in the package."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from polarwatch.inference.regard.examples import UNSCORED, Example, Label, parse_example
from polarwatch.records import BadRecord, InputError, decode_json

CLEAR = 0.6  # the score of a label that has a sign but no intensity
SENTENCES = Path(__file__).with_name("sentences")
_INLINE = re.compile(r"\[([^\[\]]+)\]\((-?\d(?: -?\d -?\d)?)\)")


def read_examples(path: Path) -> list[Example]:
    examples = []
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    examples.append(parse_example(decode_json(line)))
            except BadRecord as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not any(one.kind or one.scores != UNSCORED for line in examples for one in line.labels):
        raise InputError(f"{path} holds no span with a kind or a score, such as oppose_advocate.")
    return examples


def parse_inline(line: str) -> Example:
    """Read `[they](-6 -5 0) [say that](-5)`. Scores are in tenths; a Topic has only one."""
    text, labels, done = "", [], 0
    for found in _INLINE.finditer(line):
        text += line[done : found.start()]
        first, *rest = (int(tenths) / 10 for tenths in found[2].split())
        start, end = len(text), len(text) + len(found[1])
        if rest:
            labels.append(Label(start, end, "character", (first, rest[0], rest[1])))
        else:
            labels.append(Label(start, end, "topic", (first, None, None)))
        text, done = text + found[1], found.end()
    text += line[done:]
    if "[" in text or "]" in text:
        raise InputError(f"A label is malformed in: {line}")
    return Example(text, tuple(labels), complete=True)


def written_sentences(split: Literal["train", "dev"], kind: str = "*") -> Iterator[Example]:
    """A tenth is held out as dev, by a hash of the text, so adding lines keeps the split."""
    for path in sorted(SENTENCES.glob(f"{kind}.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.strip():
                example = parse_inline(line.strip())
                if (zlib.crc32(example.text.encode()) % 10 == 0) == (split == "dev"):
                    yield example
