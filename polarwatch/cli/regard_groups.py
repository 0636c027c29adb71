"""What `regard` does with --group-column."""

import json
from pathlib import Path

from polarwatch.cli.output import Format, print_rows
from polarwatch.ingest.files import ReadOptions
from polarwatch.ingest.grouped import GroupedTexts
from polarwatch.offline.models import Models
from polarwatch.offline.regard_groups import COLUMNS, checked_groups, group_tables, score_groups
from polarwatch.records import InputError


def print_groups(
    paths: list[Path], options: ReadOptions, models: Models, table: str | None, form: Format
) -> None:
    """Print one table or, since scoring takes long, all four."""
    if form is Format.CSV and not table:
        raise InputError("CSV holds one table. Pass --table, or --format json for all four.")
    texts = GroupedTexts(options)
    texts.add_files(paths)
    groups = checked_groups(texts)
    if len(groups) == 1 and table in ("patterns", "targets"):
        raise InputError(f"--table {table} needs two groups, and every text is in the same one.")
    tables = group_tables(groups, score_groups(groups, models))
    if table:
        print_rows(COLUMNS[table], (list(row.values()) for row in tables[table]), form)
    elif form is Format.JSON:
        print(json.dumps(tables, indent=2))
    else:
        for name, rows in tables.items():
            print(f"{name.capitalize()}{'' if rows else ': none'}")
            if rows:
                print_rows(COLUMNS[name], (list(row.values()) for row in rows), form)
            print()
