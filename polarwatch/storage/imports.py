"""Imports: the runs of `ingest`, which the archive notes with each record that they sent."""

from collections.abc import Collection
from typing import Any

from polarwatch.storage.database import Connection

NO_IMPORT = ""  # stands for a feed or any other sender

_LIST = """
SELECT id, started, count(time) AS records, string_agg(DISTINCT source, ', ') AS sources,
       min(time) AS earliest, max(time) AS latest, removed, files
FROM imports LEFT JOIN (SELECT unnest(imports) AS id, source, time FROM archive) sent USING (id)
GROUP BY id ORDER BY started, id
"""


def name_import(db: Connection, import_id: str, files: str) -> None:
    db.execute(
        "INSERT INTO imports (id, files) VALUES (%s, %s) ON CONFLICT DO NOTHING", [import_id, files]
    )


def removed_imports(db: Connection, ids: Collection[str | None]) -> set[str]:
    """Those of these that were taken back. The unknown ones are added to the list."""
    if not (given := sorted(filter(None, ids))):
        return set()
    db.execute("INSERT INTO imports SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [given])
    query = "SELECT id FROM imports WHERE id = ANY (%s) AND removed IS NOT NULL"
    return {row.id for row in db.execute(query, [given])}


def list_imports(db: Connection) -> list[Any]:
    return db.execute(_LIST).fetchall()
