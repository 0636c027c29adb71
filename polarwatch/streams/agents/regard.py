"""What the regard agent does with a batch of matched records: score their stored mentions."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from polarwatch.inference.backends import Backend
from polarwatch.inference.regard.scorer import Scorer, load_scorer
from polarwatch.offline.mention_regard import score
from polarwatch.records import Mention
from polarwatch.storage.database import Connection, Session
from polarwatch.storage.model_change import adopt_regard_model
from polarwatch.storage.regard import Regard, store_regard, unscored
from polarwatch.storage.regard_upgrade import newest_model, read_upgrade
from polarwatch.streams.agents.app import MAX_BATCH, Message, store_rejects
from polarwatch.streams.agents.keyword import CurrentMatcher, decode
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.topics import Lane

log = logging.getLogger(__name__)


def adopt_scorer(db: Connection, backend: Backend) -> Scorer:
    """Load the model in the database's precision, and begin an upgrade if it is a newer one.

    An empty database gets the best precision for this machine.
    """
    scorer = load_scorer(backend, None, newest_model(db))
    adopt_regard_model(db, scorer.identity)
    if upgrade := read_upgrade(db):
        log.info("%s", upgrade.notice)
    return scorer


def score_behind_live_work(
    scorer: Scorer, scheduler: CpuScheduler, mentions: Sequence[Mention]
) -> list[Regard]:
    """In the lowest lane, and in batches of its size, each of which waits for the other lanes."""
    lane, work = Lane.REGARD_BACKFILL, partial(score, scorer)
    size = MAX_BATCH[lane]
    batches = (mentions[at : at + size] for at in range(0, len(mentions), size))
    return [regard for batch in batches for regard in scheduler.map(lane, work, batch)]


@dataclass(frozen=True)
class RegardHandler:
    lane: Lane
    current: CurrentMatcher
    scorer: Scorer
    scheduler: CpuScheduler

    def __call__(self, database: Session, messages: Sequence[Message]) -> None:
        """Return once the batch is committed. What is already scored never reaches the model."""
        records, rejects = decode(messages)
        if mentions := database.run(unscored, [record for _, record in records]):
            mentions = database.run(self.current.refresh).with_clean_records(mentions)
            # Texts of like length share a batch, and copies of one text a pass.
            mentions.sort(key=lambda mention: (len(mention.record.text), mention.record.text))
            scored = self.scheduler.map(self.lane, partial(score, self.scorer), mentions)
            database.run(store_regard, self.scorer.identity, scored)
        store_rejects(database, rejects)
