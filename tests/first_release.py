"""Rows as the first release stored them, written in plain SQL for tests of the migrations."""

import json
from dataclasses import asdict

import numpy as np

from polarwatch.storage.database import migrate

_ADD_TO_SUMS = """
INSERT INTO sums AS old
SELECT %s, grain, date_trunc(grain, %s::timestamptz)::date, 1, %b
FROM unnest('{day, month}'::text[]) AS grain
ON CONFLICT (series_id, grain, first_day) DO UPDATE SET
    n = old.n + 1,
    total = ARRAY(SELECT a + b FROM unnest(old.total, excluded.total)
                  WITH ORDINALITY AS pair (a, b, position) ORDER BY position)
"""


def set_up(db, study, encoder):
    migrate(db, through="007_sealing.sql")
    insert(db, "settings", name="study", value=study.model_dump_json())
    insert(db, "settings", name="encoder", value=f"{encoder} cleaner-2")


def insert(db, table, **row):
    """Values that the table has no column for are left out. A missing value is null."""
    db.execute(
        f"INSERT INTO {table} OVERRIDING SYSTEM VALUE "
        f"SELECT * FROM jsonb_populate_record(NULL::{table}, %s) ON CONFLICT DO NOTHING",
        [json.dumps(row, default=str)],
    )


def insert_mention(db, record, series, passage, vector, fingerprint, repeat=False):
    """Store the record's only mention of a keyword, and return its key."""
    [(series_id,)] = db.execute(
        "INSERT INTO series (keyword, medium, side, version) VALUES (%s, %s, %s, %s) "
        "ON CONFLICT (keyword, medium, side, version) DO UPDATE SET current = true RETURNING id",
        [series.keyword, series.medium, series.side, series.version],
    )
    key = {"series_id": series_id, "time": record.time, "ordinal": 0}
    key |= {"medium": record.medium, "source": record.source, "record_id": record.id}
    vector = np.asarray(vector, "<f4")
    insert(db, "ledger", **key)
    insert(db, "texts", **key, text=record.text)
    insert(
        db,
        "mentions",
        **key,
        unit=record.unit,
        fingerprint=fingerprint,
        repeat=repeat,
        show=record.show,
        passage=passage.text,
        keyword_start=passage.start,
        keyword_end=passage.end,
        vector=rf"\x{vector.tobytes().hex()}",
        precedence=record.id,
    )
    if not repeat:
        db.execute(_ADD_TO_SUMS, [series_id, record.time, vector.tolist()])
        insert(db, "stale_days", keyword=series.keyword, medium=series.medium, day=record.time)
    return key


def insert_regard(db, key, model, keyword, spans):
    """For a mention whose passage is its whole text. A span's target was its own words."""
    spans = [asdict(span) | {"target": span.text} for span in spans]
    insert(db, "settings", name="regard model", value=model)
    insert(db, "mention_regard", **key, **asdict(keyword), model=model, spans=spans)
    insert(db, "record_regard", **key, model=model, spans=spans)


def seal(db, before):
    """Seal a database that has no later results. Its text is yet to be dropped."""
    for kind in ("scores", "regard_rates", "regard_targets", "regard_pairs"):
        db.execute(
            "INSERT INTO final_results SELECT %s, %s, name, value, ARRAY(SELECT id FROM series), "
            f"to_jsonb(r) FROM period_{kind} r, settings WHERE name = %s",
            [before, f"period_{kind}", "encoder" if kind == "scores" else "regard model"],
        )
    db.execute(
        "INSERT INTO seals SELECT %s, %s, value::jsonb FROM settings WHERE name = 'study'",
        [before, before],
    )
    db.execute("TRUNCATE sums, stale_days, stale_regard, untested_days")
