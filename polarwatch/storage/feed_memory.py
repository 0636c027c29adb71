"""What feeds remember besides their cursors: the items that were read, and Bluesky's handles."""

from collections.abc import Sequence

from polarwatch.storage.database import Connection


def known_items(db: Connection, source: str, keys: Sequence[str]) -> set[str]:
    query = "SELECT key FROM feed_items WHERE source = %s AND key = ANY(%s)"
    return {row.key for row in db.execute(query, [source, list(keys)])}


def remember_item(db: Connection, source: str, keys: Sequence[str]) -> None:
    db.execute(
        "INSERT INTO feed_items SELECT %s, unnest(%s::text[]) ON CONFLICT DO NOTHING",
        [source, list(keys)],
    )


def set_feed_medium(db: Connection, feed: str, medium: str) -> None:
    db.execute("UPDATE feed_states SET medium = %s WHERE feed = %s", [medium, feed])


def saved_dids(db: Connection) -> dict[str, str]:
    return dict(db.execute("SELECT handle, did FROM bluesky_handles").fetchall())


def save_did(db: Connection, handle: str, did: str) -> None:
    db.execute("INSERT INTO bluesky_handles VALUES (%s, %s) ON CONFLICT DO NOTHING", [handle, did])
