"""What the regard agent does with a batch of matched records: score their stored mentions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from polarwatch.inference.backends import Backend
from polarwatch.inference.regard.scorer import Scorer, load_scorer
from polarwatch.offline.mention_regard import score
from polarwatch.records import InputError
from polarwatch.storage.database import Connection, Session
from polarwatch.storage.regard import store_regard, unscored
from polarwatch.storage.settings import REGARD_MODEL, setting
from polarwatch.streams.agents.app import Message, store_rejects
from polarwatch.streams.agents.keyword import CurrentMatcher, decode
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.topics import Lane


def adopt_scorer(db: Connection, backend: Backend) -> Scorer:
    """Load the model as it filled the database, or for an empty one the best for this machine."""
    stored = setting(db, REGARD_MODEL)
    scorer = load_scorer(backend, None, stored)
    if stored not in (None, scorer.identity):
        raise InputError(
            f"This database holds regard from the model '{stored}', and this worker has "
            f"'{scorer.identity}'. The two cannot be compared. Use --backend auto, the version of "
            "polarwatch that filled it, or --no-regard; or move the database to this model with "
            "`polarwatch rescore --backend NAME`."
        )
    return scorer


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
            mentions.sort(key=lambda mention: len(mention.record.text))  # to share batches
            scored = self.scheduler.map(self.lane, partial(score, self.scorer), mentions)
            database.run(store_regard, self.scorer.identity, scored)
        store_rejects(database, rejects)
