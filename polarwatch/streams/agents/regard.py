"""What the regard agent does with a batch of matched records: score their stored mentions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from polarwatch.analysis.regard_spans import target_of
from polarwatch.inference.backends import Backend
from polarwatch.inference.regard.scorer import Scorer, load_scorer
from polarwatch.records import InputError, Mention
from polarwatch.storage.database import Connection, Session
from polarwatch.storage.regard import Regard, store_regard, unscored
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


def score(scorer: Scorer, mentions: Sequence[Mention]) -> list[Regard]:
    """Find the spans of each record and passage, and score each keyword whether found or not.

    The keyword is scored where it is respelled, so that a side's habit of spelling cannot pass
    for regard. A short record is usually its own passage, and is then read once.
    """
    keywords: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for passage in (mention.model_input for mention in mentions):
        keywords[passage.text].append((passage.start, passage.end))
    texts = list(dict.fromkeys(text for m in mentions for text in (m.passage.text, m.record.text)))
    # First to find spans, and then for the given ones. The scorer reads each text only once.
    scored = scorer.score([*texts, *keywords], [*[None] * len(texts), *keywords.values()])
    found = {
        text: [(span, target_of(span, text)) for span in spans]
        for text, spans in zip(texts, scored[: len(texts)], strict=True)
    }
    asked = zip(keywords, scored[len(texts) :], strict=True)
    given = {(text, span.start): span for text, spans in asked for span in spans}
    return [
        Regard(
            m,
            given[m.model_input.text, m.model_input.start],
            found[m.passage.text],
            found[m.record.text],
        )
        for m in mentions
    ]
