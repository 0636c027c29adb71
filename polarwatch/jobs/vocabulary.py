"""The job that keeps the vocabulary of each month and of the last 30 days, newest first.

It needs the encoder, so a worker runs it in a thread. It leaves no marks of stale work, so neither
retention nor a change of study waits for it: it compares the word counts with those it last saw.
"""

import hashlib
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations
from typing import Any

from polarwatch.analysis.sample import Sample
from polarwatch.analysis.vocabulary import METHOD, EmbedTexts, measure_vocabulary, ordinary
from polarwatch.jobs.job import Job
from polarwatch.jobs.sample import stored_sample
from polarwatch.periods import Grain, Period
from polarwatch.results import Term
from polarwatch.storage import vocabulary as stored
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.lag import BETWEEN_FILES, backfill_is_over
from polarwatch.storage.settings import ENCODER, setting
from polarwatch.storage.stale import being_filled
from polarwatch.storage.studies import stored_study

MIN_WORDS = 5_000  # a side in a period; fewer give hardly a term
MIN_AGE = timedelta(days=1)  # before a period that has changed a little is sampled again
MUCH = 2  # times as many records, or as few, and it is sampled again at once


@dataclass(frozen=True)
class VocabularyKeeper:
    encoder: str  # its identity
    embed: EmbedTexts

    @property
    def job(self) -> Job:
        """A run takes one period, so that a newer one never waits for a long history."""

        def may_start(db: Connection) -> bool:
            return backfill_is_over(db, BETWEEN_FILES) and not being_filled(db)

        def has_work(db: Connection) -> bool:
            return bool(self._due(db))

        def has_first_work(db: Connection) -> bool:
            return any(row.records and not row.model for row in self._due(db))

        return Job(
            "vocabulary",
            timedelta(0),
            has_work,
            self.refresh_one,
            may_start=may_start,
            has_first_work=has_first_work,
        )

    def terms(self, db: Connection, sample: Sample) -> list[Term]:
        """The stored terms if the sample is the same as it was. Otherwise it is measured."""
        if (terms := stored.stored_terms(db, digest := self._digest(sample))) is None:
            terms = measure_vocabulary(sample, self.embed)
            yardstick = {
                x for pair in combinations(sample.texts, 2) for x in ordinary(terms, *pair)
            }
            stored.prune_vocabularies(db)
            stored.save_terms(db, digest, self.encoder, METHOD, terms, yardstick)
        return terms

    def refresh_one(self, db: Connection) -> None:
        with snapshot(db):
            if not ((due := self._due(db)) and (study := stored_study(db))):
                return
            row = max(due, key=lambda row: (row.records is not None, *_recency(row)))
            medium, period = row.medium, Period(Grain(row.grain), row.first_day)
            if row.records is None:
                stored.delete_period(db, medium, period)
                return
            sample = stored_sample(db, study, medium, period)
        self.terms(db, sample)
        sides = {name: its.model_dump(mode="json") for name, its in study.sides_in(medium).items()}
        stored.save_period(db, medium, period, self._digest(sample), sides, row)

    def _due(self, db: Connection) -> list[Any]:
        if not (study := stored_study(db)) or setting(db, ENCODER) not in (None, self.encoder):
            return []

        def is_due(row: Any) -> bool:
            if not (sides := set(study.sides_in(row.medium))):  # hidden, and kept for an undo
                return False
            if row.records is None or row.model != self.encoder or sides - set(row.standing_sides):
                return True
            if row.screened:  # what is left after private posts were dropped is a worse sample
                return False
            fewer, more = sorted([row.records, row.kept_records])
            has_changed = row.counts != row.kept_counts and row.age >= MIN_AGE
            return bool(has_changed or more >= MUCH * fewer or row.method != METHOD)

        return list(filter(is_due, stored.periods_to_keep(db, MIN_WORDS)))

    def _digest(self, sample: Sample) -> str:
        return hashlib.sha256(f"{self.encoder} {METHOD} {sample.digest}".encode()).hexdigest()


def _recency(row: Any) -> tuple[object, ...]:
    return row.grain == Grain.ROLLING, row.first_day, row.medium
