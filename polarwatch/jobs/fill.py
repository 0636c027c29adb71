"""The job that derives sides and mentions from the archive again, after a change of study.

It needs the encoder, so a worker runs it in a thread, where other jobs get a process.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.archived import ArchiveReader
from polarwatch.jobs.job import Job
from polarwatch.records import (
    READING_VERSION,
    SET_ASIDE,
    BadRecord,
    Mention,
    Passage,
    Record,
    Series,
)
from polarwatch.storage import filling
from polarwatch.storage.archive import Archived, key_of
from polarwatch.storage.database import Connection
from polarwatch.storage.filling import Chunk, Revision, Stored
from polarwatch.storage.mentions import Vector
from polarwatch.storage.stale import ALL_KEYWORDS, FILL, being_filled
from polarwatch.storage.studies import StudyChanged, stored_study
from polarwatch.study import Study

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filler:
    encoder: str  # its identity
    embed: Callable[[Sequence[Passage]], Iterable[Vector]]
    ask_for_regard: Callable[[list[Record]], None]

    @property
    def job(self) -> Job:
        return Job(FILL, timedelta(0), lambda db: bool(being_filled(db)), self.fill, is_urgent=True)

    def fill(self, db: Connection) -> None:
        while (chunk := filling.next_chunk(db)) and (study := stored_study(db)):
            try:
                self._fill_chunk(db, study, chunk)
            except StudyChanged:
                continue
            filling.finish_chunk(db, chunk)

    def _fill_chunk(self, db: Connection, study: Study, chunk: Chunk) -> None:
        reviser = Reviser(db, study, chunk.keywords)
        watched = {name: its for name, its in study.watched.items() if name in chunk.keywords}
        spellings = [one for name, its in watched.items() for one in (name, *its.spellings)]
        if not (spellings or ALL_KEYWORDS in chunk.keywords):
            return
        for rows in filling.candidates(db, chunk, spellings):
            if revisions := reviser.revisions(rows):
                filling.revise(db, study, self.encoder, self._with_vectors(revisions))
        for rows in filling.lacking_regard(db, chunk):
            self.ask_for_regard(list(map(_named, rows)))

    def _with_vectors(self, revisions: list[Revision]) -> list[Revision]:
        new = [x for one in revisions for its in one.mentions.values() for x in its]
        passages = {stored.mention.model_input for stored in new if stored.vector is None}
        ordered = sorted(passages, key=lambda passage: (len(passage.text), passage.text))
        vectors = dict(zip(ordered, self.embed(ordered) if ordered else (), strict=True))

        def whole(its: list[Stored]) -> list[Stored]:
            return [
                replace(x, vector=vectors[x.mention.model_input]) if x.vector is None else x
                for x in its
            ]

        return [
            replace(one, mentions={keyword: whole(its) for keyword, its in one.mentions.items()})
            for one in revisions
        ]


class Reviser:
    """Works out what a study changes in archived records, without writing anything."""

    def __init__(self, db: Connection, study: Study, keywords: Collection[str]) -> None:
        """The `keywords` are those whose definitions have changed, and `*` if the sides have."""
        self._db, self._reader, self._matcher = db, ArchiveReader(db, study), Matcher(study)
        self._watched, self._sides_changed = set(study.watched), ALL_KEYWORDS in keywords
        self._reworded = self._watched.intersection(keywords)

    def revisions(self, rows: Sequence[Archived]) -> list[Revision]:
        stored = filling.stored_mentions(self._db, rows)
        revisions = (self._revision(row, stored[key_of(row)]) for row in rows)
        return [one for one in revisions if one.mentions or one.side != one.row.side]

    def _revision(self, row: Archived, stored: dict[str, list[Stored]]) -> Revision:
        record, side = self._reader.read(row)
        # A record that stays on its side is searched too. The sides decide which handles the models
        # read, and a worker leaves a record's mentions to this job while its side is in doubt.
        is_searched_anew = side != row.side or (self._sides_changed and row.arrived)
        keywords = self._watched if is_searched_anew else self._reworded
        if row.screened_under:
            keywords = keywords.intersection(stored)
        found: list[Mention] = []
        if side and (row.words or not row.arrived):
            try:
                found = self._matcher.find(record, side, keywords)
            except BadRecord as fault:
                log.warning("Left out a record of %s from %s: %s", row.source, row.time, fault)
                return Revision(row, row.side, {})
        changed = {}
        for keyword in keywords.intersection([*stored, *(one.series.keyword for one in found)]):
            old = stored.get(keyword, [])
            new = _revised(old, [one for one in found if one.series.keyword == keyword])
            if _contents(new) != _contents(old):
                changed[keyword] = new
        return Revision(row, side, changed)


def _revised(old: list[Stored], found: list[Mention]) -> list[Stored]:
    """One record's mentions of one keyword. Each keeps the models' results, if it has any."""
    if not found:  # nothing is deleted, so that an undo needs no model and retention spares it
        counted = [one for one in old if one.is_current]
        return [_moved(x, replace(x.mention.series, version=SET_ASIDE)) for x in counted] or old
    if len(old) == len(found) and old[0].mention.reading_version < READING_VERSION:
        return [_moved(one, found[0].series) for one in old]  # its passages were cut otherwise
    known = {one.mention.model_input: one for one in old}
    return [
        _moved(same, new.series, new.ordinal)
        if (same := known.get(new.model_input))
        else Stored(new)
        for new in found
    ]


def _moved(stored: Stored, series: Series, ordinal: int | None = None) -> Stored:
    ordinal = stored.mention.ordinal if ordinal is None else ordinal
    return replace(stored, mention=replace(stored.mention, series=series, ordinal=ordinal))


def _contents(stored: list[Stored]) -> list[object]:
    return [(one.mention.series, one.mention.ordinal, one.mention.model_input) for one in stored]


def _named(row: Any) -> Record:
    """Enough of a record for the regard agent to find its stored mentions."""
    return Record(id=row.record_id, time=row.time, medium=row.medium, source=row.source, text="")
