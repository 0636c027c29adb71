"""What keeps deleted and forgotten posts from coming back, without naming them."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from polarwatch.ids import removal_key, removal_keys_of, removes_before
from polarwatch.records import CLOCK_SKEW, Record, Rejected
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.pseudonyms import Pseudonyms, pseudonyms

# Of the tombstones that removed nothing, which a whole network's feed brings by the million:
LEAST_LIFE = timedelta(days=30)  # four times as long as Kafka keeps a post
MOST_KEPT = 1_000_000  # a source with no more than these keeps them for good

# A field's name and value in JSON, whole or cut off. A rejected message need not parse.
_FIELD = re.compile(r'(?:"(\w{1,20}))?"\s*:\s*(?:"([^"]{1,256})|(\d{1,256}))')
# These name no person, though an account may be called what they hold. Any other field might.
_IMPERSONAL = {"source", "medium", "show", "lang", "type", "kind", "operation", "collection"}


def add_tombstones(db: Connection, medium: str, source: str, names: Iterable[str]) -> None:
    """Leave tombstones on these pseudonyms for good."""
    db.execute(
        "INSERT INTO tombstones SELECT unnest(%s::text[]), %s, %s "
        "ON CONFLICT (pseudonym) DO UPDATE SET expires = NULL, before = NULL",
        [list(set(names)), medium, source],
    )


def add_removal_tombstones(
    db: Connection, removals: Sequence[Record], lasting: Collection[Record]
) -> None:
    """Leave a tombstone for each deletion or edit. All but the `lasting` ones may expire."""
    names = pseudonyms(db)
    db.cursor().executemany(
        "INSERT INTO tombstones AS old VALUES (%s, %s, %s, %s, now() + %s::interval, %s) "
        "ON CONFLICT (pseudonym) DO UPDATE SET time = greatest(old.time, excluded.time), "
        "expires = CASE WHEN excluded.expires IS NOT NULL THEN old.expires END, "
        "before = CASE WHEN num_nulls(old.before, excluded.before) = 0 "
        "         THEN greatest(old.before, excluded.before) END",
        [
            (
                *(names.post(removal_key(one)), one.medium, one.source, one.time),
                *(None if one in lasting else LEAST_LIFE, removes_before(one)),
            )
            for one in removals
        ],
    )


def under_tombstones(db: Connection, records: Collection[Record]) -> set[Record]:
    """Those that were deleted, edited or forgotten, or whose account was."""
    names = pseudonyms(db)
    marks = [(names.post(key), record) for record in records for key in removal_keys_of(record)]
    marks += [(names.account(one.source, one.account), one) for one in records if one.account]
    found = _standing(db, (name for name, _ in marks))
    return {
        record
        for name, record in marks
        if name in found and (not (before := found[name]) or record.time < before)
    }


def without_forgotten(db: Connection, rejects: Sequence[Rejected]) -> list[Rejected]:
    """Those in which no field names a forgotten account or post."""
    names = pseudonyms(db)
    traced = [(reject, _traces(names, reject.content)) for reject in rejects]
    found = _standing(db, (name for _, its in traced for name in its))
    return [reject for reject, its in traced if its.isdisjoint(found)]


def pruned_before(db: Connection) -> dict[tuple[str, str], datetime]:
    """By (medium, source), the time up to which a post may have lost its tombstone."""
    return {row[:2]: row.time for row in db.execute("SELECT * FROM horizons")}


def has_expired_tombstones(db: Connection) -> bool:
    """A day's are dealt with together."""
    return bool(scalar(db, "SELECT min(expires) < now() - interval '1 day' FROM tombstones"))


def prune_tombstones(db: Connection) -> None:
    """No post is later than its deletion, so one time can stand in for many tombstones."""
    expired = "(medium, source) = (%s, %s) AND expires < now()"
    for source in db.execute(
        "SELECT DISTINCT medium, source FROM tombstones WHERE expires < now()"
    ).fetchall():
        count = scalar(
            db, "SELECT count(*) FROM tombstones WHERE (medium, source) = (%s, %s)", *source
        )
        with writing(db):
            if count <= MOST_KEPT:
                db.execute(f"UPDATE tombstones SET expires = NULL WHERE {expired}", source)
                continue
            db.execute(
                f"WITH pruned AS (DELETE FROM tombstones WHERE {expired} RETURNING *) "
                "INSERT INTO horizons SELECT medium, source, max(time) + %s FROM pruned "
                "GROUP BY medium, source ON CONFLICT (medium, source) "
                "DO UPDATE SET time = greatest(horizons.time, excluded.time)",
                [*source, CLOCK_SKEW],
            )


def _traces(names: Pseudonyms, content: bytes) -> set[str]:
    fields = _FIELD.findall(content.decode(errors="replace"))
    values = {text or number for name, text, number in fields if name not in _IMPERSONAL}
    return {names.trace(_unescaped(value).strip()) for value in values}


def _unescaped(value: str) -> str:
    try:
        return str(json.loads(f'"{value}"'))
    except ValueError:
        return value


def _standing(db: Connection, names: Iterable[str]) -> dict[str, datetime | None]:
    """The tombstones on these pseudonyms, each with the time before which it applies, if any."""
    query = (  # psycopg is slow to write a long array
        "SELECT pseudonym, before FROM tombstones "
        "JOIN json_array_elements_text(%s) AS asked (pseudonym) USING (pseudonym)"
    )
    return dict(db.execute(query, [json.dumps(list(set(names)))]).fetchall())
