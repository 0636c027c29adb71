"""What the keyword agent does with a batch of messages: decode, match, embed, store, forward."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import Encoder, encoder_identity, load_encoder
from polarwatch.ingest.matching import Matcher
from polarwatch.records import BadRecord, Mention, Record, Rejected
from polarwatch.storage.database import Connection, Session
from polarwatch.storage.ledger import (
    NOT_ENGLISH,
    Refusals,
    count_refusals,
    unseen,
    with_distinct_ids,
)
from polarwatch.storage.mentions import store
from polarwatch.storage.settings import ENCODER, require_identity, setting
from polarwatch.storage.studies import require_study
from polarwatch.streams.agents.app import Message, store_rejects
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane
from polarwatch.streams.metrics import MENTIONS


def adopt_encoder(db: Connection, backend: Backend) -> Encoder:
    """Load the encoder that filled the database, or for an empty one the best for this machine."""
    encoder = load_encoder(backend, setting(db, ENCODER))
    require_identity(db, ENCODER, encoder_identity(encoder.backend))
    return encoder


@dataclass(frozen=True)
class KeywordHandler:
    lane: Lane
    matcher: Matcher
    encoder: Encoder
    scheduler: CpuScheduler
    to_regard: Producer

    def __call__(self, database: Session, messages: Sequence[Message]) -> None:
        """Return once the batch is stored and forwarded. Text that matches nothing goes nowhere."""
        matched, rejects = match(self.matcher, messages)
        mentions = [mention for one in matched for mention in one.mentions]
        study, encoder = self.matcher.study, encoder_identity(self.encoder.backend)
        removals = [one.record for one in matched if one.record.deleted or one.record.is_edit]
        others = [one.record for one in matched if not (one.mentions or one.record.deleted)]
        contested = [record for record in others if len(study.sides_of(record)) > 1]
        if removals or contested:  # first, so that an edit is not taken for a copy of its post
            database.run(store, study, encoder, [], removals, contested)
        if mentions and (embedded := self._embed(database.run(_new_mentions, mentions))):
            database.run(store, study, encoder, embedded, (), (), self.lane is Lane.LIVE)
        else:  # a newer study may find something in it, so an ack would lose that
            database.run(require_study, study)
        foreign = Refusals()
        for one in matched:
            foreign[one.record.medium, one.record.source, NOT_ENGLISH] += one.not_english
        if foreign := +foreign:
            database.run(count_refusals, foreign)
        store_rejects(database, rejects)
        # After the commit, as the regard agent looks for the stored mentions. And new or not, as
        # the last try may have died between the two.
        for one in matched:
            if one.mentions:
                self.to_regard.send(one.record, one.message.content)
        self.to_regard.confirm()

    def _embed(self, mentions: list[Mention]) -> list[tuple[Mention, NDArray[np.float32]]]:
        # So that each turn has texts of like length, which share a batch in the encoder.
        mentions.sort(key=lambda mention: len(mention.passage.text))
        vectors = self.scheduler.map(
            self.lane, self.encoder.embed, [m.model_input for m in mentions]
        )
        MENTIONS.labels(self.lane).inc(len(mentions))
        return list(zip(mentions, vectors, strict=True))


@dataclass(frozen=True)
class Matched:
    message: Message
    record: Record
    mentions: list[Mention]
    not_english: int  # mentions that were left out


def decode(messages: Sequence[Message]) -> tuple[list[tuple[Message, Record]], list[Rejected]]:
    records, rejects = [], []
    for message in messages:
        try:
            records.append((message, Record.decode(message.content)))
        except BadRecord as fault:
            rejects.append(message.rejected(fault))
    return records, rejects


def match(matcher: Matcher, messages: Sequence[Message]) -> tuple[list[Matched], list[Rejected]]:
    """The records that may hold a keyword or are deletions or edits, and the rejects."""
    matched, (records, rejects) = [], decode(messages)
    for message, record in records:
        try:
            if record.deleted or record.is_edit or matcher.may_match(record.text):
                matched.append(Matched(message, record, *matcher.match(record)))
        except BadRecord as fault:
            rejects.append(message.rejected(fault))
    return matched, rejects


def _new_mentions(db: Connection, mentions: Sequence[Mention]) -> list[Mention]:
    return unseen(db, with_distinct_ids(db, mentions))
