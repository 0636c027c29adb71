"""The passages that side classifiers learn from, and the word lists that they give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from psycopg.types.json import Jsonb

from polarwatch.records import Passage
from polarwatch.storage.database import Connection
from polarwatch.storage.mentions import MODEL_INPUT
from polarwatch.storage.rows import Row, insert, insert_many
from polarwatch.storage.sealing import sealed_before

# A fingerprint is a hash, so the lowest are a fair sample, and a stable one. Taking each once also
# drops the repeats that come too far apart to be flagged: they would leak into the test set.
_SAMPLE = f"""
SELECT DISTINCT ON (source, record_id) * FROM (
    SELECT DISTINCT ON (fingerprint)
           source, record_id, fingerprint, time, unit, {MODEL_INPUT}
    FROM mentions
    WHERE series_id = ANY (%s) AND NOT repeat AND time >= %s::date AND time < %s::date + 1
    ORDER BY fingerprint, time, source, record_id, series_id, ordinal LIMIT %s
) sample ORDER BY source, record_id, fingerprint
"""


@dataclass(frozen=True)
class SampledPassage:
    day: date
    unit: str
    passage: Passage


def series_sizes(db: Connection) -> list[Any]:
    """The `id`, `keyword`, `medium`, `side` and number of `mentions` of each series in use."""
    return db.execute(
        "SELECT id, keyword, medium, side, sum(n)::bigint AS mentions "
        "FROM series JOIN sums ON series_id = id WHERE current AND grain = 'month' "
        "GROUP BY id ORDER BY id"
    ).fetchall()


def sample_passages(
    db: Connection, series_ids: Sequence[int], first_day: date, last_day: date, most: int
) -> list[SampledPassage]:
    """At most one passage from a record, none twice, and none from a sealed day."""
    rows = db.execute(
        _SAMPLE, [list(series_ids), max(first_day, sealed_before(db)), last_day, most]
    )
    return [
        SampledPassage(row.time.date(), row.unit, Passage(row.input, row.start, row.end))
        for row in rows
    ]


def stored_classifiers(db: Connection) -> list[Any]:
    return db.execute("SELECT *, now() - computed AS age FROM classifiers").fetchall()


def delete_classifiers(db: Connection, ids: Iterable[int]) -> None:
    db.execute("DELETE FROM classifiers WHERE id = ANY (%s)", [list(ids)])


def save_classifier(db: Connection, row: Row, words: Iterable[Row], replaces: int | None) -> None:
    with db.transaction():
        db.execute("DELETE FROM classifiers WHERE id = %s", [replaces])
        number = insert(db, "classifiers", {**row, "settings": Jsonb(row["settings"])}).id
        insert_many(db, "classifier_words", ({"classifier_id": number, **word} for word in words))


def read_classifiers(db: Connection) -> list[Any]:
    return db.execute(
        "SELECT * FROM polarwatch.word_classifiers "
        "ORDER BY topic, keyword NULLS FIRST, grain, lag, leads DESC, medium, side_a, side_b"
    ).fetchall()


def read_words(db: Connection, classifier: int) -> list[Any]:
    return db.execute(
        "SELECT method, side, rank, word, false AS shared FROM polarwatch.topic_words "
        "WHERE id = %(id)s UNION ALL "
        "SELECT method, side, rank, word, shared FROM polarwatch.lag_words "
        "WHERE id = %(id)s ORDER BY rank",
        {"id": classifier},
    ).fetchall()
