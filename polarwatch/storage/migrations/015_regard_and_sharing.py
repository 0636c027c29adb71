"""Clear topics' untrained scores, find the handles in stored results, and restrict Grafana."""

import re
import unicodedata
from collections import Counter
from functools import cache

from psycopg import sql

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.roles import restrict_readers

_HANDLE = re.compile(r"[@＠]\w(?:[\w.-]*\w)?")
_WORD = re.compile(r"\w+(?:'\w+)?")
_ACCENT = re.compile("[\u0300-\u036f]")

_SPANS = """ARRAY(
    SELECT ROW(start, "end", text, kind, oppose_advocate,
               CASE kind WHEN 'character' THEN harmful_helpful END,
               CASE kind WHEN 'character' THEN victimized_aided END, target)::span
    FROM unnest(spans) WITH ORDINALITY ORDER BY ordinality
)"""

# The keyword's kind was not stored. The model judges it by its last word piece.
_CLEAR_SCORES = f"""
ALTER TABLE {{0}}mention_regard
    ALTER harmful_helpful DROP NOT NULL, ALTER victimized_aided DROP NOT NULL;
UPDATE {{0}}mention_regard r SET spans = {_SPANS}, (harmful_helpful, victimized_aided) = (
    SELECT r.harmful_helpful, r.victimized_aided FROM mentions m, unnest(r.spans) s
    WHERE (m.series_id, m.time, m.source, m.record_id, m.ordinal)
        = (r.series_id, r.time, r.source, r.record_id, r.ordinal)
      AND s.kind = 'character' AND s.start < keyword_end AND keyword_end <= s."end" LIMIT 1
);
UPDATE {{0}}record_regard SET spans = {_SPANS} WHERE 'topic' IN (SELECT kind FROM unnest(spans));
"""

# `current_user` is whoever reads the view. Only one who may read the table sees pseudonyms.
_MASKED = """CASE WHEN {0} NOT LIKE 'anon-%' OR {0} IS NULL
    OR (SELECT has_table_privilege('mentions'::regclass, 'SELECT')) THEN {0} ELSE {1} END AS {0}"""
_MASKS = {"record_id": None, "account": "a private account"}

_NAMES = {"period_regard_pairs": ("actor", "recipient"), "period_regard_targets": ("target",)}


def migrate(db: Connection) -> None:
    for stage in ("", "next_"):
        db.execute(_CLEAR_SCORES.format(stage))
    _mend_targets(db, "next_record_regard")
    _mark_handles_in_results(db, _mend_targets(db, "record_regard"))
    _drop_handles_from_word_lists(db)
    for view in ("quotes", "alert_quotes", "regard_quotes"):
        _mask_pseudonyms(db, view)
    restrict_readers(db)


def _mend_targets(db: Connection, table: str) -> Counter[str]:
    """Count a span that cuts into a handle under all of it. Returns the targets that lacked @."""
    fragments: Counter[str] = Counter()
    with db.cursor("records") as records:
        for record in records.execute(
            f"SELECT medium, source, record_id, time, text, to_jsonb(spans) AS spans FROM {table} "
            "JOIN texts USING (medium, source, record_id) WHERE text ~ '[@＠]'"
        ):
            handles = [handle.span() for handle in _HANDLE.finditer(record.text)]
            for place, span in enumerate(record.spans, 1):
                start, end = span["start"], span["end"]
                for first, last in handles:
                    if first < span["end"] and span["start"] < last:
                        start, end = min(start, first), max(end, last)
                if (start, end) == (span["start"], span["end"]):
                    continue
                if not _HANDLE.search(span["target"]):
                    fragments[span["target"]] += 1
                words = " ".join(record.text[start:end].lower().split())
                db.execute(
                    f"UPDATE {table} SET spans[%s].target = %s "
                    "WHERE (medium, source, record_id) = (%s, %s, %s)",
                    [place, re.sub(r"^(?:the|an?) |^#|['’]s?$", "", words), *record[:3]],
                )
                db.execute(
                    "INSERT INTO stale_regard SELECT DISTINCT keyword, medium, %s::date "
                    "FROM series WHERE current AND medium = %s",
                    [record.time, record.medium],
                )
    return fragments


def _mark_handles_in_results(db: Connection, fragments: Counter[str]) -> None:
    """Sealed results are never computed again, so put an @ before what was mostly a handle."""
    if not fragments:
        return
    plain_uses = dict(
        db.execute(
            "SELECT target, count(*) FROM record_regard, unnest(spans) "
            "WHERE target = ANY (%s) GROUP BY target",
            [list(fragments)],
        ).fetchall()
    )
    names = [name for name, uses in fragments.items() if uses >= plain_uses.get(name, 0)]
    for table, columns in _NAMES.items():
        for column in columns:
            db.execute(
                f"UPDATE {table} SET {column} = '@' || {column} WHERE {column} = ANY (%s)", [names]
            )
            db.execute(
                f"UPDATE final_results SET result = result || jsonb_build_object('{column}', "
                f"'@' || (result ->> '{column}')) "
                f"WHERE kind = %s AND result ->> '{column}' = ANY (%s)",
                [table, names],
            )


def _drop_handles_from_word_lists(db: Connection) -> None:
    """Drop a listed word that its passages hold in handles at least as often as outside them.

    Integrated Gradients listed handles freely, so outside captions one of its words also goes if
    no passage is left to show that it is none.
    """

    @cache
    def uses(series: int) -> tuple[Counter[str], Counter[str]]:
        inside, outside = Counter[str](), Counter[str]()
        with db.cursor("passages") as rows:
            for row in rows.execute("SELECT passage FROM mentions WHERE series_id = %s", [series]):
                for handle in re.findall(rf"{_HANDLE.pattern}(?:['’]\w+)?", row.passage):
                    inside.update(_words(handle))
                outside.update(_words(_HANDLE.sub(" ", row.passage)))
        return inside, outside

    listed = db.execute(
        "SELECT 'classifier_words' AS list, w.ctid::text AS place, word, series_ids, "
        "       method <> 'log_odds' AND medium NOT IN ('broadcast', 'chyron') AS doubtful "
        "FROM classifier_words w JOIN classifiers ON id = classifier_id UNION ALL "
        "SELECT 'evidence_words', w.ctid::text, word, ARRAY[series_a, series_b], false "
        "FROM evidence_words w JOIN raised_alerts ON id = alert_id WHERE series_a IS NOT NULL"
    )
    for row in listed.fetchall():
        word = _folded(row.word)
        inside, outside = (sum(uses(one)[part][word] for one in row.series_ids) for part in (0, 1))
        if inside >= outside and (inside or row.doubtful):
            db.execute(f"DELETE FROM {row.list} WHERE ctid = %s::tid", [row.place])


def _words(text: str) -> set[str]:
    """Whole, and as BERT splits them at underscores and apostrophes."""
    folded = _folded(text)
    return {*_WORD.findall(folded), *re.findall(r"[^\W_]+", folded)} | set(
        _WORD.findall(folded.replace("_", " "))
    )


def _folded(text: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", text.casefold().replace("’", "'")))


def _mask_pseudonyms(db: Connection, name: str) -> None:
    """Wrap the view's own query, so that its columns and everyone's grants stay as they are."""
    view = sql.Identifier("polarwatch", name)
    query = scalar(db, "SELECT pg_get_viewdef(%s::regclass)", f"polarwatch.{name}").rstrip(";")
    columns = [
        sql.SQL(_MASKED).format(sql.Identifier(column.name), _MASKS[column.name])
        if column.name in _MASKS
        else sql.Identifier(column.name)
        for column in db.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(view)).description or ()
    ]
    db.execute(
        sql.SQL("CREATE OR REPLACE VIEW {} AS SELECT {} FROM ({}) unmasked").format(
            view, sql.SQL(", ").join(columns), sql.SQL(query)
        )
    )
