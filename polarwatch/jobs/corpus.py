"""The monitor's database as a corpus."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.corpus import Stance, Use
from polarwatch.analysis.sample import Sample
from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import embed_groups, encoder_identity, load_encoder
from polarwatch.jobs.attention import ATTENTION, rates_of
from polarwatch.jobs.sample import stored_sample
from polarwatch.jobs.vocabulary import VocabularyKeeper
from polarwatch.periods import Period
from polarwatch.records import InputError, Passage
from polarwatch.results import Attention, Quote, Term
from polarwatch.storage import corpus as stored
from polarwatch.storage.database import Connection
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.regard_upgrade import read_upgrade
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, require_identity, setting
from polarwatch.storage.stale import being_filled
from polarwatch.storage.studies import stored_study
from polarwatch.storage.sums import VECTOR_TYPE, unit_name
from polarwatch.study import Study
from polarwatch.wording import PSEUDONYM_PREFIX, speaker, web_link

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredCorpus:
    """Its spans and rates are as fresh as the last run of the attention job."""

    db: Connection
    study: Study
    backend: Backend = Backend.AUTO  # only a vocabulary that is not stored needs the encoder
    in_steps: Callable[..., list[Any]] = lambda doing, run, items: [run(items)]  # as in `Models`

    def spans(self, dates: Period) -> dict[str, Period]:
        found = stored.spans(self.db, dates)
        return {medium: Period.between(*days) for medium, days in found.items()}

    def uses(self, keyword: str, medium: str, dates: Period, sample: int | None) -> list[Use]:
        names = pseudonyms(self.db)
        return [
            Use(
                _quote(row),
                unit_name(names, row),
                _is_named(row),
                row.fingerprint,
                vector,
                row.regard,
            )
            for row in stored.counted_uses(self.db, keyword, medium, dates, sample)
            for vector in [np.frombuffer(row.vector, VECTOR_TYPE)]
        ]

    @property
    def regard_model(self) -> str:
        return setting(self.db, REGARD_MODEL) or ""

    def stances(self, keyword: str, medium: str, dates: Period, sample: int) -> list[Stance]:
        uses = self.uses(keyword, medium, dates, sample)
        return [Stance(use.quote, use.unit, use.regard) for use in uses if use.regard is not None]

    def attention(self, keyword: str, medium: str, dates: Period) -> list[Attention]:
        return [row for _, row in rates_of(self.db, self.study, medium, [keyword], [dates])]

    def quotes(
        self, keyword: str | None, medium: str, dates: Period, search: str = ""
    ) -> Iterator[Quote]:
        if keyword:
            return map(_quote, stored.counted_quotes(self.db, keyword, medium, dates))
        return map(_quote, stored.archived_quotes(self.db, medium, dates, search))

    def sample(self, medium: str, dates: Period, size: int | None = None) -> Sample:
        return stored_sample(self.db, self.study, medium, dates, size)

    def vocabulary(self, medium: str, dates: Period, sample: int | None = None) -> list[Term]:
        stored_identity = setting(self.db, ENCODER)
        encoder = cache(partial(load_encoder, self.backend, stored_identity))

        def embed(groups: Sequence[Sequence[Passage]]) -> list[NDArray[np.float32]]:
            require_identity(self.db, ENCODER, encoder_identity(encoder().backend))
            parts = self.in_steps("Embedding", partial(embed_groups, encoder().embed), groups)
            return [one for part in parts for one in part]

        keeper = VocabularyKeeper(stored_identity or encoder_identity(encoder().backend), embed)
        return keeper.terms(self.db, self.sample(medium, dates, sample))


def current_corpus(
    db: Connection, backend: Backend, in_steps: Callable[..., list[Any]]
) -> StoredCorpus:
    """With the word counts brought up to date."""
    if not (study := stored_study(db)):
        raise InputError("The monitor has no study yet. Start `polarwatch up` first.")
    if filling := ", ".join(sorted({one.medium for one in being_filled(db)})):
        log.warning("The study has changed, and %s is still being filled in", filling)
    if (sealed := sealed_before(db)) > date.min:
        log.warning("Retention has sealed the days before %s, so they are left out", sealed)
    if upgrade := read_upgrade(db):
        log.warning("%s", upgrade.notice)
    ATTENTION.run(db, on_demand=True)
    return StoredCorpus(db, study, backend, in_steps)


def _quote(row: Any) -> Quote:
    said = row.text, row.keyword_start, row.keyword_end
    return Quote(row.side, row.time, speaker(row), web_link(row), *said)


def _is_named(row: Any) -> bool:
    return bool(row.show or (row.account and not row.account.startswith(PSEUDONYM_PREFIX)))
