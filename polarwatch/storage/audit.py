"""Checking the repeat flags, the accumulators, the ledger and the archive against the mentions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from polarwatch.records import REPEAT_WINDOW
from polarwatch.storage.database import Connection, snapshot, writing
from polarwatch.storage.regard import mark_regard_stale
from polarwatch.storage.repeats import reflag
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.stale import Input, mark_series_changed
from polarwatch.storage.sums import counted_changes, rebuild_sums, totals

TOLERANCE = 1e-6  # far over what rounding leaves in a float64 sum, and far under one vector

# The repeat rule, written independently of the statement that keeps the flags.
_WRONG_FLAGS = """
SELECT FROM (
    SELECT time, repeat, coalesce(time - max(time) FILTER (WHERE NOT repeat) OVER (
        PARTITION BY fingerprint ORDER BY time, precedence
        GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) <= %(window)s, false) AS should
    FROM mentions WHERE series_id = %(series)s
) flags WHERE repeat <> should AND time >= %(since)s
"""

_OF_SERIES = "series_id = %(series)s AND time >= %(since)s"
_ENTRY = "medium, source, record_id, series_id, time"
_ENTERED = f"SELECT {_ENTRY} FROM ledger WHERE {_OF_SERIES}"
_STORED = f"SELECT DISTINCT {_ENTRY} FROM mentions JOIN series ON id = series_id WHERE {_OF_SERIES}"
_UNARCHIVED = f"""
FROM ledger l WHERE {_OF_SERIES} AND NOT EXISTS (
    SELECT FROM archive a WHERE (a.medium, a.source, a.record_id, a.time)
                              = (l.medium, l.source, l.record_id, l.time))
"""
# With what its mention has of it, as for a record from before the archive.
_ARCHIVE_AGAIN = f"""
INSERT INTO archive (time, arrived, screened_under, private, unfiltered, medium, source, record_id,
                     side, unit, precedence, accounts, imports, show, account, url, text)
SELECT time, NULL, 1, record_id LIKE 'anon-%%', '{{}}', medium, source, record_id,
       CASE WHEN current THEN side END, unit, precedence, '{{}}', '{{""}}',
       show, account, url, passage
FROM mentions JOIN series ON id = series_id
WHERE {_OF_SERIES} AND record_id IN (SELECT record_id {_UNARCHIVED}) ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class Finding:
    """One series: how many unsealed mentions it has, and how many of each thing are wrong."""

    id: int
    keyword: str
    medium: str
    side: str
    version: str
    mentions: int
    wrong_flags: int
    wrong_sums: int
    wrong_entries: int
    unarchived: int  # records that have mentions but are missing from the archive

    @property
    def is_sound(self) -> bool:
        return not (self.wrong_flags or self.wrong_sums or self.wrong_entries or self.unarchived)


def audit(db: Connection) -> Iterator[Finding]:
    """Each series is read from one snapshot, so workers may go on."""
    for series in db.execute(
        "SELECT id, keyword, medium, side, version FROM series ORDER BY 2, 3, 4, 1"
    ).fetchall():
        with snapshot(db):
            given = _parameters(db, series.id)
            mentions, flags, entries, unarchived = (
                db.execute(f"SELECT count(*) FROM ({rows}) rows", given).fetchall()[0][0]
                for rows in (
                    f"SELECT FROM mentions WHERE {_OF_SERIES}",
                    _WRONG_FLAGS,
                    f"({_ENTERED} EXCEPT {_STORED}) UNION ALL ({_STORED} EXCEPT {_ENTERED})",
                    f"SELECT {_UNARCHIVED}",
                )
            )
            sums = _wrong_sums(db, series.id)
        yield Finding(*series, mentions, flags, sums, entries, unarchived)  # type: ignore[call-arg]


def rebuild(db: Connection, series_id: int) -> None:
    """Make all four anew from the series' mentions, and have its results computed again."""
    with writing(db):
        given = _parameters(db, series_id)
        places = db.execute(
            f"UPDATE mentions SET repeat = true WHERE {_OF_SERIES} "
            "RETURNING series_id, fingerprint, time",
            given,
        ).fetchall()
        reflag(db, places)
        mark_regard_stale(db, [(place.series_id, place.time) for place in places])
        db.execute(f"DELETE FROM ledger WHERE ({_ENTRY}) IN ({_ENTERED} EXCEPT {_STORED})", given)
        db.execute(f"INSERT INTO ledger ({_ENTRY}) {_STORED} ON CONFLICT DO NOTHING", given)
        db.execute(_ARCHIVE_AGAIN, given)
        mark_series_changed(db, Input.MENTIONS, [series_id])  # also days that will lose their sums
        rebuild_sums(db, series_id)


def _parameters(db: Connection, series_id: int) -> dict[str, Any]:
    return {"series": series_id, "since": sealed_before(db), "window": REPEAT_WINDOW}


def _wrong_sums(db: Connection, series_id: int) -> int:
    expected, wrong = totals(counted_changes(db, series_id)), 0
    for row in db.execute("SELECT * FROM sums WHERE series_id = %s", [series_id], binary=True):
        n, total = expected.pop(row[:3], (None, ()))
        alike = (n, len(total)) == (row.n, len(row.total))
        wrong += not (alike and np.allclose(np.array(row.total, float), total, 0, TOLERANCE))
    return wrong + len(expected)
