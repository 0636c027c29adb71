"""Print an XLSX or Parquet file's rows as JSON Lines: python convert.py FORMAT PATH MAX_BYTES.

A file of a few kilobytes can make either library ask for more memory than there is, and abort. So
this runs in a process of its own, under a limit. To start quickly it imports nothing of polarwatch.
Each line is a list: the sheet's name, the row's number, and its cells.
"""

import json
import resource
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

_BATCH_ROWS = 256

Line = tuple[str, int, Sequence[object]]


def _workbook(file: BinaryIO) -> Iterator[Line]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

    workbook = load_workbook(file)
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            for number, cells in enumerate(sheet.iter_rows() if sheet.start else (), 1):
                while cells and cells[-1] == "":
                    cells.pop()
                if cells:
                    yield about.name, number, cells


def _parquet(file: BinaryIO) -> Iterator[Line]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    def flat(table: Any) -> Any:
        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        return table

    def values(column: Any) -> list[object]:
        if pa.types.is_timestamp(column.type):  # Python has no nanoseconds
            column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
        return list(column.to_pylist())

    parquet = ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    yield "", 0, flat(pa.Table.from_batches([], parquet.schema_arrow)).column_names
    number = 0
    for batch in parquet.iter_batches(_BATCH_ROWS, use_threads=False):
        for cells in zip(*map(values, flat(pa.Table.from_batches([batch])).columns), strict=True):
            yield "", (number := number + 1), cells


def _text(value: object) -> str | None:
    """Dates and decimals as text. Bytes are text if they are UTF-8, and otherwise left out."""
    with suppress(UnicodeError):
        return value.decode() if isinstance(value, bytes) else str(value)
    return None


def main(format_: str, path: str, max_bytes: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (int(max_bytes), int(max_bytes)))
    with open(path, "rb") as file:  # noqa: PTH123
        for line in {"xlsx": _workbook, "parquet": _parquet}[format_](file):
            print(json.dumps(line, default=_text))


if __name__ == "__main__":
    main(*sys.argv[1:])
