"""What the keyword agent does with a batch of messages: decode, match, embed, store, forward."""

from collections.abc import Sequence
from dataclasses import dataclass

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import Encoder, encoder_identity, load_encoder
from polarwatch.ingest.cleaning import CLEANER_VERSION
from polarwatch.ingest.matching import Matcher
from polarwatch.records import BadRecord, Mention, Record, Rejected
from polarwatch.storage.database import Connection, Session
from polarwatch.storage.health import keep_rejects
from polarwatch.storage.mentions import store, unseen
from polarwatch.storage.settings import require_identity, setting
from polarwatch.streams.agents import Message
from polarwatch.streams.producer import Producer
from polarwatch.study import Study


def identity(backend: Backend) -> str:
    return f"{encoder_identity(backend)} cleaner-{CLEANER_VERSION}"


def adopt_encoder(db: Connection, backend: Backend) -> Encoder:
    """Load the encoder that filled the database, or for an empty one the best for this machine."""
    if backend is Backend.AUTO:
        known = {identity(option): option for option in Backend if option is not Backend.AUTO}
        backend = known.get(setting(db, "encoder") or "", backend)
    encoder = load_encoder(backend)
    require_identity(db, "encoder", identity(encoder.backend))
    return encoder


@dataclass(frozen=True)
class Embedding:
    study: Study
    matcher: Matcher
    encoder: Encoder
    to_regard: Producer

    def __call__(self, database: Session, messages: Sequence[Message]) -> None:
        """Return once the batch is stored and forwarded. Text that matches nothing goes nowhere."""
        matched, rejects = match(self.matcher, messages)
        mentions = [mention for one in matched for mention in one.mentions]
        deletions = [one.record for one in matched if one.record.deleted]
        if mentions:
            mentions = database.run(unseen, mentions)
        vectors = self.encoder.embed([mention.passage for mention in mentions])
        embedded = list(zip(mentions, vectors, strict=True))
        if embedded or deletions:
            database.run(store, self.study, identity(self.encoder.backend), embedded, deletions)
        if rejects:
            database.run(keep_rejects, rejects)
        # After the commit, as the regard agent looks for the stored mentions. And new or not, as
        # the last try may have died between the two.
        for one in matched:
            if one.mentions:
                self.to_regard.send(one.record, one.message.content)
        self.to_regard.confirm()


@dataclass(frozen=True)
class Matched:
    message: Message
    record: Record
    mentions: list[Mention]


def match(matcher: Matcher, messages: Sequence[Message]) -> tuple[list[Matched], list[Rejected]]:
    matched, rejects = [], []
    for message in messages:
        try:
            record = Record.decode(message.content)
            matched.append(Matched(message, record, matcher.mentions(record)))
        except BadRecord as fault:
            rejects.append(Rejected(message.origin, str(fault), message.content))
    return matched, rejects
