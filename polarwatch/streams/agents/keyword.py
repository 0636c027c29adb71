"""What the keyword agent does with a batch of messages: match, archive, embed, store, forward."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import Encoder, encoder_identity, load_encoder
from polarwatch.ingest.matching import Matcher
from polarwatch.records import BadRecord, Mention, Record, Rejected
from polarwatch.storage.batches import store_mentions, store_records
from polarwatch.storage.database import Connection, Session
from polarwatch.storage.mentions import Vector
from polarwatch.storage.settings import ENCODER, require_identity, setting
from polarwatch.storage.studies import StudyChanged, stored_study
from polarwatch.streams.agents.app import Message, store_rejects
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane
from polarwatch.streams.metrics import MENTIONS
from polarwatch.study import Study

log = logging.getLogger(__name__)


def adopt_encoder(db: Connection, backend: Backend) -> Encoder:
    """Load the encoder that filled the database, or for an empty one the best for this machine."""
    encoder = load_encoder(backend, setting(db, ENCODER))
    require_identity(db, ENCODER, encoder_identity(encoder.backend))
    return encoder


class CurrentMatcher:
    """A matcher for the database's study, which is made anew when that changes."""

    def __init__(self, study: Study) -> None:
        self.matcher = Matcher(study)

    def refresh(self, db: Connection) -> Matcher:
        if (study := stored_study(db)) and study != self.matcher.study:
            log.info("The study has changed, and this worker has adopted it")
            self.matcher = Matcher(study)
        return self.matcher


@dataclass(frozen=True)
class KeywordHandler:
    lane: Lane
    current: CurrentMatcher
    encoder: Encoder
    scheduler: CpuScheduler
    to_regard: Producer

    def __call__(self, database: Session, messages: Sequence[Message]) -> None:
        """Return once the batch is stored and forwarded. Text that is on no side goes nowhere."""
        while True:
            try:
                return self._handle(database, self.current.matcher, messages)
            except StudyChanged:
                database.run(self.current.refresh)

    def _handle(self, database: Session, matcher: Matcher, messages: Sequence[Message]) -> None:
        (records, rejects), matched = decode(messages), []
        for message, record in records:
            try:
                if match := matcher.match(record):
                    matched.append((message, match))
            except BadRecord as fault:
                rejects.append(message.rejected(fault))
        removals = [
            x for message, x in records if x.deleted or (x.is_edit and not message.is_rejected)
        ]
        matches = [match for _, match in matched]
        if new := database.run(store_records, matcher.study, matches, removals):
            encoder, live = encoder_identity(self.encoder.backend), self.lane is Lane.LIVE
            database.run(store_mentions, matcher.study, encoder, self._embed(new), live)
        store_rejects(database, rejects)
        # After the commit, as the regard agent looks for the stored mentions. And new or not, as
        # the last try may have died between the two.
        for message, match in matched:
            if match.mentions:
                self.to_regard.send(match.record, message.content)
        self.to_regard.confirm()

    def _embed(self, mentions: list[Mention]) -> list[tuple[Mention, Vector]]:
        distinct = dict.fromkeys(mention.model_input for mention in mentions)
        # So that each time slice has texts of like length, which share a batch in the encoder.
        passages = sorted(distinct, key=lambda passage: (len(passage.text), passage.text))
        embedded = self.scheduler.map(self.lane, self.encoder.embed, passages)
        vectors = dict(zip(passages, embedded, strict=True))
        MENTIONS.labels(self.lane).inc(len(mentions))
        return [(mention, vectors[mention.model_input]) for mention in mentions]


def decode(messages: Sequence[Message]) -> tuple[list[tuple[Message, Record]], list[Rejected]]:
    records, rejects = [], []
    for message in messages:
        try:
            records.append((message, Record.decode(message.content)))
        except BadRecord as fault:
            rejects.append(message.rejected(fault))
    return records, rejects
