"""An audit's sheet as a coder returns it, however it was saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from polarwatch.ingest.files.options import SavedAs
from polarwatch.ingest.series import FOOTERS, MISSING, read_number, table_rows
from polarwatch.records import InputError

ID_COLUMN, CODE_COLUMN = "id", "regard"
_MAX_CODE_LENGTH = 40


@dataclass(frozen=True)
class Code:
    origin: str
    id: str
    value: float


def read_codes(path: Path, saved: SavedAs) -> Iterator[Code]:
    """The rows that have a code. One that is no number from -1 to 1 raises InputError."""
    # The readers name columns by the fields of a record. With a `group`, they need no time.
    columns = {"text": ID_COLUMN, "show": CODE_COLUMN, "group": "", "time": "", "source": ""}
    for origin, row in table_rows(path, saved.encoding, columns, {"text": "", "show": ""}):
        name, written = row["text"].casefold(), row["show"]
        if written.casefold() in MISSING or name in FOOTERS:
            continue
        # No code reaches a thousand, so a comma can only be a decimal one.
        number = written.removeprefix("'").replace("–", "-").replace(",", ".")
        value = read_number(number, False) if len(number) <= _MAX_CODE_LENGTH else None
        if value is None or abs(value) > 1:
            raise InputError(
                f"{origin}: {written!r:.60} is not a number from -1 (opposes) to 1 (advocates). "
                "Leave the cell empty for a passage that was not coded."
            )
        yield Code(origin, name, value)
