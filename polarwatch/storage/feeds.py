"""How far each live feed has got, when it was down, and each channel's open turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from polarwatch.storage.database import Connection, now, scalar

SEGMENT_MEMORY = timedelta(days=7)  # Kafka's default retention, and so the oldest replay


@dataclass(frozen=True)
class FeedStatus:
    feed: str
    last_message: datetime | None
    silent: bool
    down_since: datetime | None

    def __str__(self) -> str:
        state = "silent" if self.silent else "live"
        if self.down_since:
            state = f"down since {self.down_since:%F %T} UTC"
        last = f"last message {self.last_message:%F %T} UTC" if self.last_message else "no message"
        return f"{self.feed}: {state}; {last}"


def register_feed(
    db: Connection,
    feed: str,
    medium: str,
    source: str | None,
    patience: timedelta,
    longest_quiet: timedelta,
) -> str | None:
    """Start tracking a feed, if it is new, and return its cursor.

    It is down once its coverage is `patience` behind, and silent `longest_quiet` after a message.
    """
    cursor: str | None = scalar(
        db,
        "INSERT INTO feed_states (feed, medium, source, patience, longest_quiet) "
        "VALUES (%s, %s, %s, %s, %s) ON CONFLICT (feed) DO UPDATE "
        "SET patience = excluded.patience, longest_quiet = excluded.longest_quiet RETURNING cursor",
        *(feed, medium, source, patience, longest_quiet),
    )
    return cursor


def save_progress(
    db: Connection,
    feed: str,
    cursor: str | None,
    covered: tuple[datetime, datetime] | None,
    had_messages: bool,
) -> bool:
    """Save the cursor, once Kafka has everything before it. False if the feed was retired.

    The time between the previous coverage and the start of `covered` is recorded as an outage.
    """
    since, until = covered or (None, None)
    with db.transaction():
        _record_outage(db, feed, since)
        return bool(
            db.execute(
                "UPDATE feed_states SET cursor = coalesce(%s, cursor), last_contact = now(), "
                "covered_until = greatest(covered_until, %s), "
                "last_message = CASE WHEN %s THEN now() ELSE last_message END WHERE feed = %s",
                [cursor, until, had_messages, feed],
            ).rowcount
        )


def retire_feed(db: Connection, feed: str) -> bool:
    """Stop tracking a feed, and keep its outages. False if there is no such feed."""
    with db.transaction():
        _record_outage(db, feed, now(db))
        return bool(db.execute("DELETE FROM feed_states WHERE feed = %s", [feed]).rowcount)


def _record_outage(db: Connection, feed: str, until: datetime | None) -> None:
    """A new feed's wait for its first message is no outage, unless it is long."""
    db.execute(
        "INSERT INTO past_outages (feed, medium, source, since, until) "
        "SELECT feed, medium, source, covered_until, %(until)s "
        "FROM feed_states WHERE feed = %(feed)s AND %(until)s::timestamptz > covered_until + "
        "CASE WHEN covered_until = first_followed THEN patience ELSE '0' END FOR UPDATE",
        {"feed": feed, "until": until},
    )


def feed_statuses(db: Connection) -> list[FeedStatus]:
    rows = db.execute(
        "SELECT f.feed, last_message, silent, since FROM polarwatch.feeds f "
        "LEFT JOIN polarwatch.outages o ON o.feed = f.feed AND until IS NULL ORDER BY f.feed"
    )
    return [FeedStatus(*row) for row in rows]


def silent_feeds(db: Connection) -> list[Any]:
    return db.execute("SELECT * FROM polarwatch.feeds WHERE silent").fetchall()


def lock_channel(db: Connection, source: str) -> tuple[str | None, int]:
    """A channel's joiner and its version, locked until the transaction ends."""
    db.execute("INSERT INTO channels (source) VALUES (%s) ON CONFLICT DO NOTHING", [source])
    [row] = db.execute("SELECT * FROM channels WHERE source = %s FOR UPDATE", [source])
    return row.joiner, row.version


def take_new_segments(db: Connection, source: str, ids: Sequence[str]) -> set[str]:
    """Remember these segments, and return the ids that were not known."""
    db.execute(
        "DELETE FROM joined_segments WHERE source = %s AND joined < now() - %s",
        [source, SEGMENT_MEMORY],
    )
    new = db.execute(
        "INSERT INTO joined_segments (source, id) SELECT %s, unnest(%s::text[]) "
        "ON CONFLICT DO NOTHING RETURNING id",
        [source, ids],
    )
    return {row.id for row in new}


def save_channel(
    db: Connection, source: str, joiner: str, version: int, idle_timeout: timedelta | None
) -> None:
    """`idle_timeout` counts from the last change of version. None means no turn is open."""
    db.execute(
        "UPDATE channels SET version = %(version)s, changed = now() "
        "WHERE source = %(source)s AND version <> %(version)s",
        {"source": source, "version": version},
    )
    db.execute(
        "UPDATE channels SET joiner = %s, pause_due = changed + %s::interval WHERE source = %s",
        [joiner, idle_timeout, source],
    )


def claim_idle_channels(db: Connection, again_after: timedelta) -> list[Any]:
    """The `source`, `version` and `idle` time of each channel past its idle timeout."""
    return db.execute(
        "UPDATE channels SET pause_due = now() + %s WHERE source IN "
        "(SELECT source FROM channels WHERE pause_due <= now() FOR UPDATE SKIP LOCKED) "
        "RETURNING source, version, now() - changed AS idle",
        [again_after],
    ).fetchall()


def queue_turns(db: Connection, turns: Sequence[bytes]) -> None:
    db.cursor().executemany("INSERT INTO unsent_turns (turn) VALUES (%s)", [[t] for t in turns])


def unsent_turns(db: Connection) -> dict[int, bytes]:
    return dict(db.execute("SELECT id, turn FROM unsent_turns ORDER BY id").fetchall())


def mark_sent(db: Connection, ids: Sequence[int]) -> None:
    db.execute("DELETE FROM unsent_turns WHERE id = ANY(%s)", [ids])
