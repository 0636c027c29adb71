"""Vocabularies by the digest of their sample, and the periods for which they are kept."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import asdict, fields
from datetime import timedelta
from typing import Any

from psycopg.types.json import Jsonb

from polarwatch.periods import ROLLING_DAYS, Grain, Period
from polarwatch.results import Term
from polarwatch.storage.database import Connection
from polarwatch.storage.rows import insert_many
from polarwatch.storage.sealing import sealed_before

UNUSED_LIFETIME = timedelta(days=7)  # of a vocabulary that no period has: one that was asked for

_TERM = ", ".join(field.name for field in fields(Term))

# A stored period that has no records any more is listed too, unless it is sealed.
_PERIODS = f"""
WITH days AS (
    SELECT medium, day, side, records, words, filtered, screened_under <> '{{}}' AS screened,
           max(day) OVER (PARTITION BY medium) - {ROLLING_DAYS - 1} AS window_start
    FROM day_counts WHERE day >= %(unsealed)s
), sides AS (
    SELECT medium, grain, first_day, side, sum(records) AS records, sum(words) AS words,
           sum(hashtextextended((day, records, words, filtered)::text, 0)) AS counts,
           bool_or(screened) AS screened
    FROM days, LATERAL (
        VALUES ('{Grain.MONTH}', date_trunc('month', day)::date), ('{Grain.ROLLING}', window_start)
    ) periods (grain, first_day) WHERE day >= first_day GROUP BY 1, 2, 3, 4
), periods AS (
    SELECT medium, grain, first_day, sum(records)::bigint AS records, bool_or(screened) AS screened,
           md5(string_agg(side || counts, '' ORDER BY side)) AS counts
    FROM sides GROUP BY 1, 2, 3 HAVING count(*) FILTER (WHERE words >= %(words)s) >= 2
)
SELECT medium, grain, first_day, now.records, now.counts, screened, kept.records AS kept_records,
       kept.counts AS kept_counts, now() - kept.sampled AS age, model, method, standing_sides
FROM periods now FULL JOIN vocabulary_periods kept USING (medium, grain, first_day)
LEFT JOIN standing_vocabularies USING (medium, grain, first_day)
WHERE first_day >= %(unsealed)s OR grain = '{Grain.ROLLING}'
"""


def stored_terms(db: Connection, digest: str) -> list[Term] | None:
    rows = db.execute(
        f"SELECT {_TERM} FROM vocabularies LEFT JOIN vocabulary_terms USING (digest) "
        "WHERE digest = %s ORDER BY position",
        [digest],
    ).fetchall()
    return [Term(*row) for row in rows if row.term] if rows else None


def save_terms(
    db: Connection,
    digest: str,
    model: str,
    method: int,
    terms: Sequence[Term],
    ordinary: Container[Term],
) -> None:
    rows, ranks = [], Counter[tuple[str, str]]()
    for position, term in enumerate(terms):
        ranks[pair := (term.side_a, term.side_b)] += 1
        place = {"digest": digest, "position": position, "rank": ranks[pair]}
        rows.append(place | asdict(term) | {"ordinary": term in ordinary})
    with db.transaction():
        new = "INSERT INTO vocabularies VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
        if db.execute(new, [digest, model, method]).rowcount:
            insert_many(db, "vocabulary_terms", rows)


def periods_to_keep(db: Connection, least_words: int) -> list[Any]:
    """Each `medium`, `grain` and `first_day` in which two sides said that much, or that is stored.

    Its `records`, `counts` and `screened` are of now, and None if there is too little. The other
    columns are of what is stored, and None if that is nothing, or is of another encoder.
    """
    return db.execute(_PERIODS, {"unsealed": sealed_before(db), "words": least_words}).fetchall()


def save_period(
    db: Connection, medium: str, period: Period, digest: str, sides: object, now: Any
) -> None:
    """`now` is the period's row of `periods_to_keep`. A rolling window replaces the one before."""
    with db.transaction():
        replaced = db.execute(
            "DELETE FROM vocabulary_periods WHERE (medium, grain) = (%s, %s) "
            "AND (first_day = %s OR grain = %s) RETURNING digest",
            [medium, period.grain.value, period.first, Grain.ROLLING.value],
        ).fetchall()
        days = period.grain.value, period.first, period.last, period.label
        db.execute(
            "INSERT INTO vocabulary_periods VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)",
            [medium, *days, digest, Jsonb(sides), now.records, now.counts],
        )
        prune_vocabularies(db, [row.digest for row in replaced])


def delete_period(db: Connection, medium: str, period: Period) -> None:
    with db.transaction():
        deleted = db.execute(
            "DELETE FROM vocabulary_periods WHERE (medium, grain, first_day) = (%s, %s, %s) "
            "RETURNING digest",
            [medium, period.grain.value, period.first],
        )
        prune_vocabularies(db, [row.digest for row in deleted])


def prune_vocabularies(db: Connection, replaced: Sequence[str] = ()) -> None:
    db.execute(
        "DELETE FROM vocabularies WHERE (digest = ANY (%s) OR computed < now() - %s) "
        "AND digest NOT IN (SELECT digest FROM vocabulary_periods)",
        [list(replaced), UNUSED_LIFETIME],
    )
