"""Sending records to Kafka, with every delivery confirmed."""

import time
from collections import deque
from collections.abc import Iterator
from types import TracebackType
from typing import Any, Self

from kafka import KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from polarwatch.records import InputError, Record
from polarwatch.settings import WORKER_TIMEOUT_S
from polarwatch.streams.kafka.topics import Broker, Lane

MAX_UNCONFIRMED = 5_000  # kafka-python itself would queue without limit
LINGER_MS = 20  # that a record waits for others to share its request


class Producer:
    """A context manager. Leaving it without an error means that Kafka has every record."""

    def __init__(self, broker: Broker, lane: Lane, *, keeps_offsets: bool = False) -> None:
        """`wait_until_stored` needs `keeps_offsets`, which uses more memory the more is sent."""
        broker.create_topics()
        self._broker, self._lane = broker, lane
        self._unconfirmed: deque[Any] = deque()
        self._keeps_offsets = keeps_offsets
        self.offsets: dict[tuple[str, int], list[range]] = {}  # by Kafka topic and partition
        # The live lane waits for each batch that it forwards, and has no more to send meanwhile.
        options = broker.client_options | {"linger_ms": 0 if lane is Lane.REGARD else LINGER_MS}
        self._kafka = KafkaProducer(**options, enable_idempotence=True)

    def send(self, record: Record, encoded: bytes | None = None) -> None:
        """Queue a record, keyed by its id so that one busy channel spreads over the workers."""
        self.send_bytes(
            self._broker.topic_for(record.medium, self._lane), record.id, encoded or record.encode()
        )

    def send_bytes(self, topic: str, key: str, message: bytes) -> None:
        try:
            self._unconfirmed.append(self._kafka.send(topic, message, key.encode()))
        except KafkaError as error:
            raise self._failure(error) from None
        self.confirm(leaving=MAX_UNCONFIRMED)

    def confirm(self, leaving: int = 0) -> None:
        """Block until Kafka has all but the last `leaving` messages. Raises InputError."""
        while len(self._unconfirmed) > leaving:
            try:
                receipt = self._unconfirmed.popleft().get()
            except KafkaError as error:
                raise self._failure(error) from None
            if self._keeps_offsets:
                ranges = self.offsets.setdefault((receipt.topic, receipt.partition), [])
                is_consecutive = ranges and ranges[-1].stop == receipt.offset
                first = ranges.pop().start if is_consecutive else receipt.offset
                ranges.append(range(first, receipt.offset + 1))

    def wait_until_stored(self) -> Iterator[int]:
        """Yield, twice a second, how many messages workers have yet to store before ours are.

        It also ends if Kafka drops ours, so its end does not prove that they were stored.
        """
        self.confirm()
        ends = {place: ranges[-1].stop for place, ranges in self.offsets.items()}
        last_seen = time.monotonic()
        with self._broker.admin() as admin:
            while waiting := self._broker.lag(admin, self._lane, ends):
                yield waiting
                if self._broker.has_workers(admin, self._lane):
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > WORKER_TIMEOUT_S:
                    raise InputError(
                        f"No worker is running. {waiting:,} records wait in Kafka, and will be "
                        "stored when one starts."
                    )
                time.sleep(0.5)

    def count_dropped(self) -> int:
        """How many of our messages Kafka no longer has, whether or not they were read."""
        asked = {TopicPartition(*place): OffsetSpec.EARLIEST for place in self.offsets}
        with self._broker.admin() as admin:
            oldest = admin.list_partition_offsets(asked) if asked else {}
        return sum(
            len(range(sent.start, min(sent.stop, answer.offset)))
            for at, answer in oldest.items()
            for sent in self.offsets[at.topic, at.partition]
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, *_: BaseException | TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self.confirm()
        finally:
            self._kafka.close(timeout=10)

    def _failure(self, error: KafkaError) -> InputError:
        return InputError(
            f"Kafka at {self._broker.servers} did not take a record: {error}. It is safe to send "
            "everything again."
        )
