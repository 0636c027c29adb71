"""Forgetting an account or a post on request."""

from collections.abc import Iterable
from dataclasses import dataclass

from polarwatch.records import Rejected
from polarwatch.storage.archive import key_of
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.frames import erase_descriptions_naming
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.rejects import erase_rejects
from polarwatch.storage.removals import delete_records, records_by
from polarwatch.storage.tombstones import add_tombstones, without_forgotten
from polarwatch.storage.unit_sums import erase_stale_months
from polarwatch.study import handle

_REJECTS_AT_ONCE = 500


@dataclass(frozen=True)
class Forgotten:
    records: int
    rejects: int


def forget(
    db: Connection, medium: str, source: str, accounts: Iterable[str], posts: Iterable[str]
) -> Forgotten:
    """The tombstones come first, so nothing more arrives while the rest is looked for.

    If it is interrupted, call it again.
    """
    names, handles = pseudonyms(db), set(map(handle, accounts))
    hidden = {names.account(source, one) for one in handles}
    records = {(medium, source, post) for post in posts}
    # A Bluesky message has the two halves of a post's id in separate fields.
    traces = handles | {part for *_, post in records for part in (post, post.rpartition("/")[2])}
    with writing(db):
        add_tombstones(
            db, medium, source, [*hidden, *map(names.post, records), *map(names.trace, traces)]
        )
    records.update(map(key_of, records_by(db, source, handles)))
    with writing(db):
        removed, rejects = delete_records(db, records), _forgotten_rejects(db)
    erase_rejects(db, rejects)
    erase_stale_months(db)
    if handles:
        erase_descriptions_naming(db, handles)
    return Forgotten(removed, len(rejects))


def stored_sources(db: Connection) -> list[tuple[str, str]]:
    """Each (medium, source) that has a record."""
    return db.execute("SELECT DISTINCT medium, source FROM archive ORDER BY 1, 2").fetchall()


def _forgotten_rejects(db: Connection) -> list[int]:
    forgotten: list[int] = []
    with db.cursor("rejects") as cursor:
        cursor.execute("SELECT id, origin, reason, content FROM rejected_messages")
        while rows := cursor.fetchmany(_REJECTS_AT_ONCE):
            rejects = {row.id: Rejected(*row[1:]) for row in rows}
            kept = set(without_forgotten(db, list(rejects.values())))
            forgotten += (number for number, reject in rejects.items() if reject not in kept)
    return forgotten
