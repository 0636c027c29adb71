"""Writing regard."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from psycopg.types.json import Jsonb

from polarwatch.records import Mention, Passage, Record, Series, Span
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.regard_upgrade import UPGRADE, is_upgrading
from polarwatch.storage.settings import REGARD_MODEL, fix_identity, setting
from polarwatch.storage.stale import Input, mark_changed

NEXT = "next_"  # the start of the tables of a model that is to take over

Targeted = Sequence[tuple[Span, str]]  # spans, each with its target

_SPANS = "ARRAY(SELECT jsonb_populate_recordset(NULL::span, %s))"


@dataclass(frozen=True)
class Regard:
    """What the model found for one mention."""

    mention: Mention
    keyword: Span  # the keyword itself, at its place in the passage
    in_passage: Targeted
    in_record: Targeted


def without_regard(stage: str = "", among: str = "true") -> str:
    """A query for `stored_mention`. Its order keeps a record's mentions together."""
    return (
        "SELECT series_id, time, source, record_id, ordinal, passage, keyword_start, keyword_end, "
        "respelled, respelled_start, respelled_end, fingerprint, reading_version, "
        "keyword, medium, side, version, coalesce(("
        "  SELECT text FROM archive t "
        "  WHERE (t.medium, t.source, t.record_id) = (s.medium, m.source, m.record_id)"
        "), passage) AS text FROM mentions m JOIN series s ON id = series_id "
        f"LEFT JOIN {stage}mention_regard USING (series_id, time, source, record_id, ordinal) "
        f"WHERE model IS NULL AND {among} ORDER BY time, source, record_id"
    )


def stored_mention(row: Any) -> Mention:
    """With as much of its record as the regard model needs."""
    record = Record.model_construct(
        id=row.record_id, time=row.time, medium=row.medium, source=row.source, text=row.text
    )
    return Mention(
        record,
        Series(row.keyword, row.medium, row.side, row.version),
        row.ordinal,
        Passage(row.passage, row.keyword_start, row.keyword_end),
        row.fingerprint,
        respelled=row.respelled and Passage(row.respelled, row.respelled_start, row.respelled_end),
        reading_version=row.reading_version,
    )


def unscored(db: Connection, records: Iterable[Record]) -> list[Mention]:
    """The stored mentions of these records that lack regard, whichever release cleaned them.

    During an upgrade, only the new model's regard counts.
    """
    names, found = pseudonyms(db), {}
    query = without_regard(
        NEXT if is_upgrading(db) else "",
        among="(time, source) = (%(time)s, %(source)s) AND (series_id, record_id) IN ("
        "  SELECT series_id, record_id FROM archive NATURAL JOIN ledger "
        "  WHERE (medium, source, time) = (%(medium)s, %(source)s, %(time)s) "
        "    AND (record_id = ANY (%(ids)s) OR given_id = ANY (%(ids)s)))",
    )
    for record in records:
        given = {"medium": record.medium, "source": record.source, "time": record.time}
        for row in db.execute(query, given | {"ids": [record.id, names.post(record.key)]}):
            found[row[:5]] = stored_mention(row)
    return list(found.values())


def store_regard(db: Connection, model: str, scored: Sequence[Regard]) -> None:
    """Apply a batch whole or not at all. Applying it again changes nothing."""
    regard_for = {id(regard.mention): regard for regard in scored}
    with writing(db):  # so that no deletion comes between the look and the write
        stage = NEXT if setting(db, UPGRADE) == model else ""
        new = _unscored(db, stage, [regard.mention for regard in scored])
        if new and not stage:
            fix_identity(db, REGARD_MODEL, model)
        insert_regard(db, stage, model, [(key, regard_for[id(mention)]) for key, mention in new])


def insert_regard(
    db: Connection, stage: str, model: str, scored: Sequence[tuple[Any, Regard]]
) -> None:
    """Each comes with the key of its stored mention. `stage` is `NEXT`, or empty."""
    by_mention, by_record = [], {}
    for key, regard in scored:
        span = regard.keyword
        scores = span.oppose_advocate, span.harmful_helpful, span.victimized_aided
        by_mention.append((*key, *scores, model, _json(regard.in_passage)))
        by_record[regard.mention.record.medium, *key[2:4]] = regard
    cursor = db.cursor()
    cursor.executemany(
        f"INSERT INTO {stage}mention_regard VALUES ({'%s, ' * 9}{_SPANS}) ON CONFLICT DO NOTHING",
        by_mention,
    )
    cursor.executemany(
        f"INSERT INTO {stage}record_regard VALUES ({'%s, ' * 4}{_SPANS}) ON CONFLICT DO NOTHING",
        [(*key, model, _json(regard.in_record)) for key, regard in by_record.items()],
    )
    if not stage:
        mark_regard_stale(db, [key[:2] for key, _ in scored])


def mark_regard_stale(db: Connection, changes: Iterable[tuple[int, datetime]]) -> None:
    """Mark the days of (series id, time) changes, unless the database has never held regard."""
    days = {(series_id, time.date()) for series_id, time in changes}
    if days and setting(db, REGARD_MODEL):
        mark_changed(db, Input.REGARD, days)


def _unscored(db: Connection, stage: str, mentions: Sequence[Mention]) -> list[tuple[Any, Mention]]:
    """The stored mentions among these that lack regard, each once, with its key.

    A record may have been deleted or edited while the model read it.
    """
    names, found = pseudonyms(db), dict[Any, Mention]()
    for mention in mentions:
        record, series = mention.record, mention.series
        key = db.execute(
            "SELECT series_id, time, source, record_id, ordinal "
            "FROM series JOIN mentions ON series_id = id "
            f"LEFT JOIN {stage}mention_regard USING (series_id, time, source, record_id, ordinal) "
            "WHERE (keyword, medium, side, version) = (%s, %s, %s, %s) AND model IS NULL "
            "AND (time, source, ordinal, passage) = (%s, %s, %s, %s) AND record_id IN (%s, %s)",
            [
                *(series.keyword, series.medium, series.side, series.version),
                *(record.time, record.source, mention.ordinal, mention.passage.text),
                *(record.id, names.post(record.key)),
            ],
        ).fetchone()
        if key:
            found.setdefault(key, mention)
    return list(found.items())


def _json(spans: Targeted) -> Jsonb:
    return Jsonb([asdict(span) | {"target": target} for span, target in spans])
