"""Stored alerts, their evidence, and the record of notifications."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

from psycopg import sql

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.rows import Row, insert, insert_many

MAX_ALERT_AGE = timedelta(days=1)  # for how long an alert is worth sending
EVENT_SPAN = timedelta(days=7)  # one story reaches the other media and windows within this
FIRST_RETRY = timedelta(seconds=5)  # and each later wait is twice the last
LONGEST_RETRY = timedelta(minutes=15)


def insert_alert(db: Connection, row: Row) -> int:
    return int(insert(db, "raised_alerts", row).id)


def update_alert(db: Connection, alert: int, row: Row) -> None:
    changes = (sql.SQL("{} = {}").format(sql.Identifier(c), sql.Placeholder(c)) for c in row)
    query = sql.SQL("UPDATE raised_alerts SET {} WHERE id = %(id)s")
    db.execute(query.format(sql.SQL(", ").join(changes)), {**row, "id": alert})


def delete_alert(db: Connection, alert: int) -> None:
    db.execute("DELETE FROM raised_alerts WHERE id = %s", [alert])


def announce(db: Connection, alert: int) -> None:
    """Mark an alert as ready for the notify job to send."""
    db.execute("UPDATE raised_alerts SET announced = now() WHERE id = %s", [alert])


def announce_spike(db: Connection, alert: int) -> None:
    """Announce it as part of an event, if one on its keyword began about then and is still open."""
    db.execute(
        "UPDATE raised_alerts own SET announced = now(), joined = ("
        "    SELECT min(id) FROM polarwatch.alerts a"
        "    WHERE firing AND event = id AND side_a IS NOT NULL AND a.keyword = own.keyword"
        "      AND a.opened BETWEEN own.opened - %(span)s AND own.opened + %(span)s"
        ") WHERE id = %(alert)s",
        {"alert": alert, "span": EVENT_SPAN},
    )


def others_in_event(db: Connection, alert: Any) -> list[Any]:
    query = "SELECT * FROM polarwatch.alerts WHERE firing AND event = %s AND id <> %s ORDER BY id"
    return db.execute(query, [alert.event, alert.id]).fetchall()


def replace_evidence(
    db: Connection, alert: int, words: Iterable[Row], quotes: Iterable[Row], frames: Iterable[Row]
) -> None:
    tables = {"evidence_words": words, "evidence_quotes": quotes, "evidence_frames": frames}
    for table, rows in tables.items():
        db.execute(f"DELETE FROM {table} WHERE alert_id = %s", [alert])
        insert_many(db, table, ({"alert_id": alert, **row} for row in rows))


def read_evidence(db: Connection, alert: int, side: str) -> tuple[list[str], list[Any]]:
    """A side's words, and its rows of `polarwatch.alert_quotes`, the most telling first."""
    of_side = "WHERE (alert_id, side) = (%s, %s) ORDER BY rank"
    words = db.execute(f"SELECT word FROM polarwatch.alert_words {of_side}", [alert, side])
    quotes = db.execute(f"SELECT * FROM polarwatch.alert_quotes {of_side}", [alert, side])
    return [row.word for row in words], quotes.fetchall()


def read_moved_frames(db: Connection, alert: int) -> list[Any]:
    query = "SELECT * FROM polarwatch.alert_frames WHERE alert_id = %s ORDER BY rank"
    return db.execute(query, [alert]).fetchall()


def count_announced(db: Connection, kind: str) -> int:
    return int(scalar(db, "SELECT count(announced) FROM raised_alerts WHERE kind = %s", kind))


def spike_alerts(db: Connection, key: tuple[int, int, str], held_since: date) -> list[Any]:
    """A subject's alerts that are open or lasted until `held_since`, announced ones first."""
    return db.execute(
        "SELECT * FROM raised_alerts WHERE (series_a, series_b, kind) = (%s, %s, %s) "
        "AND (last_day >= %s OR state = 'open') ORDER BY announced, id",
        [*key, held_since],
    ).fetchall()


def unannounced_spikes(db: Connection) -> list[Any]:
    """Open spike alerts that are not yet announced, for series still in the study."""
    return db.execute(
        "SELECT * FROM raised_alerts WHERE state = 'open' AND announced IS NULL "
        "AND last_strong_day IS NOT NULL AND id IN (SELECT id FROM polarwatch.alerts) ORDER BY id"
    ).fetchall()


def open_alerts(db: Connection, kind: str) -> dict[str, Any]:
    """The `id` and `announced` of each, by subject."""
    query = "SELECT subject, id, announced FROM raised_alerts WHERE kind = %s AND state = 'open'"
    return {row.subject: row for row in db.execute(query, [kind])}


def sync_open_alerts(
    db: Connection, kind: str, rows: Mapping[str, Row], reopen_within: timedelta
) -> dict[str, int]:
    """Make the subjects of `rows` the open alerts of a kind, and return the new ones' ids.

    An alert that resolved within `reopen_within` reopens, so a flapping fault is announced once.
    """
    with db.transaction():
        db.execute(
            "UPDATE raised_alerts SET state = 'resolved', resolved = now() "
            "WHERE kind = %s AND state = 'open' AND subject <> ALL (%s)",
            [kind, list(rows)],
        )
        new = {}
        for subject, row in rows.items():
            known = scalar(
                db,
                "SELECT max(id) FROM raised_alerts WHERE (kind, subject) = (%s, %s) "
                "AND (state = 'open' OR resolved > now() - %s)",
                *(kind, subject, reopen_within),
            )
            if known:
                update_alert(db, known, {**row, "state": "open", "resolved": None})
            else:
                identity = {"kind": kind, "subject": subject, "state": "open"}
                new[subject] = insert_alert(db, {**row, **identity})
        return new


def due_deliveries(db: Connection, targets: Iterable[str]) -> list[Any]:
    """Each event's first firing alert, once for each `target` that has had none and is due a try.

    Those with the fewest failed tries come first.
    """
    return db.execute(
        "WITH firsts AS ("
        "    SELECT DISTINCT ON (event) * FROM polarwatch.alerts"
        "    WHERE state = 'open' AND announced > now() - %s ORDER BY event, announced, id) "
        "SELECT a.*, t.target FROM firsts a CROSS JOIN unnest(%s::text[]) AS t (target) "
        "LEFT JOIN deliveries d ON (d.alert_id, d.target) = (a.id, t.target) "
        "WHERE coalesce(next_attempt <= now(), true) AND NOT EXISTS ("
        "    SELECT FROM deliveries had JOIN raised_alerts r ON r.id = had.alert_id"
        "    WHERE (coalesce(r.joined, r.id), had.target) = (a.event, t.target)"
        "      AND had.sent IS NOT NULL) "
        "ORDER BY coalesce(attempts, 0), a.id",
        [MAX_ALERT_AGE, list(targets)],
    ).fetchall()


def record_attempt(db: Connection, alert: int, target: str, service: str, *, sent: bool) -> None:
    db.execute(
        "INSERT INTO deliveries AS old (alert_id, target, service, attempts, next_attempt, sent) "
        "VALUES (%(alert)s, %(target)s, %(service)s, 1, now() + %(first)s, "
        "        CASE WHEN %(sent)s THEN now() END) "
        "ON CONFLICT (alert_id, target) DO UPDATE SET "
        "attempts = old.attempts + 1, sent = excluded.sent, "
        "next_attempt = now() + least(%(longest)s, %(first)s * 2 ^ least(old.attempts, 20))",
        {"alert": alert, "target": target, "service": service, "sent": sent}
        | {"first": FIRST_RETRY, "longest": LONGEST_RETRY},
    )
