"""Retrying rejected messages, after a change of the clock, the study or polarwatch."""

from collections import Counter
from collections.abc import Sequence

from polarwatch.ingest.feeds.segments import decode_segment
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.posts import bluesky_records, is_bluesky, is_twitter, twitter_records
from polarwatch.records import BadRecord, Record, Rejected, decode_json
from polarwatch.storage.database import Connection
from polarwatch.storage.rejects import erase_rejects, rejects_in_order
from polarwatch.storage.studies import stored_study
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane
from polarwatch.study import load_study


def replay_rejects(db: Connection, broker: Broker, ids: Sequence[int]) -> tuple[int, Counter[str]]:
    """Send the rejects that would now pass, and erase them once Kafka has them.

    Returns how many were sent, and how many stay for each kind of reason.
    """
    matcher = Matcher(stored_study(db) or load_study())
    [segments] = broker.topics(Lane.SEGMENTS)
    sent: list[int] = []
    staying: Counter[str] = Counter()
    with Producer(broker, Lane.BACKFILL) as producer:
        for reject in rejects_in_order(db, ids):
            try:
                if reject.origin.startswith(f"{segments},"):
                    source = decode_segment(reject.content).source
                    producer.send_bytes(segments, source, reject.content)
                else:
                    for record in _records(reject.content, matcher):
                        producer.send(record)
                sent.append(reject.id)
            except BadRecord:
                staying[reject.reason.partition(":")[0]] += 1
    if sent:
        erase_rejects(db, sent)
    return len(sent), staying


def _records(content: bytes, matcher: Matcher) -> list[Record]:
    """Raises BadRecord, unless a worker would accept every record in the message."""
    message = decode_json(content)
    if is_bluesky(message):
        items = bluesky_records(message, "")
    elif is_twitter(message):
        items = twitter_records(message, "")
    else:
        items = [Record.from_fields(message)]
    if not items:
        raise BadRecord("no post")
    records = []
    for item in items:
        if isinstance(item, Rejected):
            raise BadRecord(item.reason)
        matcher.mentions(item)
        records.append(item)
    return records
