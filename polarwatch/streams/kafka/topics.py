"""Kafka topics and consumer groups, and how far the groups have read."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import tenacity
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import KafkaError, RetriableError, TopicAlreadyExistsError

from polarwatch.records import InputError
from polarwatch.storage.offsets import Partition
from polarwatch.streams.kafka.security import Security

PARTITIONS = 8  # of a new Kafka topic, and so the most workers that can share it
CAPTION_MEDIA = {"broadcast", "chyron"}
# Kafka deletes only whole log segments. By default one spans seven days, which would double the
# time that a post is kept. Shorter ones than this would cost the broker many open files.
SEGMENT_MS = 4 * 3_600_000

log = logging.getLogger(__name__)


class Lane(StrEnum):
    """A consumer group of its own, so that one kind of work never queues behind another."""

    LIVE = "live"
    BACKFILL = "backfill"
    REGARD = "regard"
    REGARD_BACKFILL = "regard-backfill"
    SEGMENTS = "segments"


_KAFKA_TOPICS: dict[Lane, tuple[str, ...]] = {
    Lane.LIVE: ("captions", "posts"),
    Lane.BACKFILL: ("captions.backfill", "posts.backfill"),
    Lane.REGARD: ("matched",),
    Lane.REGARD_BACKFILL: ("matched.backfill",),
    Lane.SEGMENTS: ("segments",),
}


@dataclass(frozen=True)
class Broker:
    servers: str  # host:port, or several with commas between
    namespace: str  # the prefix of every name, so that monitors can share a cluster

    @cached_property
    def security(self) -> Security:
        return Security.for_servers(self.servers)

    @property
    def client_options(self) -> dict[str, Any]:
        return {"bootstrap_servers": self.servers.split(","), **self.security.client_options}

    def group(self, lane: Lane) -> str:
        return f"{self.namespace}.{lane}"

    def topics(self, lane: Lane) -> list[str]:
        return [f"{self.namespace}.{name}" for name in _KAFKA_TOPICS[lane]]

    def topic_for(self, medium: str, lane: Lane) -> str:
        """A lane has a Kafka topic for captions and one for posts, or one for both."""
        return self.topics(lane)[0 if medium in CAPTION_MEDIA else -1]

    @contextmanager
    def admin(self, timeout_s: float = 30) -> Iterator[Any]:
        """A client for the block, in which Kafka's errors become InputError."""
        self.security.check(self.servers.partition(",")[0])
        try:
            client = KafkaAdminClient(**self.client_options, bootstrap_timeout_ms=timeout_s * 1000)
            with closing(client):
                yield client
        except KafkaError as error:
            raise InputError(f"Cannot use Kafka at {self.servers}: {error}") from None

    def create_topics(self) -> None:
        """Create those that are missing, with the cluster's own replication and retention."""
        with self.admin() as admin:
            names = {name for lane in Lane for name in self.topics(lane)}
            for name in sorted(names - set(admin.list_topics())):
                try:
                    admin.create_topics({name: {"num_partitions": PARTITIONS}})
                except TopicAlreadyExistsError:
                    continue
            admin.wait_for_topics(sorted(names), timeout_ms=30_000)
            _shorten_segments(admin, names)
            # A new cluster sets up its groups only when first asked, and refuses meanwhile.
            tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(RetriableError),
                wait=tenacity.wait_fixed(0.2),
                stop=tenacity.stop_after_delay(60),
                reraise=True,
            )(admin.list_group_offsets, self.group(Lane.LIVE))

    def partitions(self, admin: Any, lane: Lane) -> list[Partition]:
        topic_ids = {
            TopicPartition(topic["name"], partition["partition_index"]): str(topic["topic_id"])
            for topic in admin.describe_topics(self.topics(lane))
            for partition in topic["partitions"]
        }

        def offsets(which: OffsetSpec) -> dict[TopicPartition, int]:
            found = admin.list_partition_offsets(dict.fromkeys(topic_ids, which))
            return {partition: answer.offset for partition, answer in found.items()}

        starts = offsets(OffsetSpec.EARLIEST)
        committed = admin.list_group_offsets(self.group(lane))[self.group(lane)]
        for partition, answer in committed.items():
            starts[partition] = max(starts.get(partition, 0), answer.offset)
        ends = offsets(OffsetSpec.LATEST)
        return [
            Partition(at.topic, at.partition, topic_id, starts[at], ends[at])
            for at, topic_id in topic_ids.items()
        ]

    def lag(self, admin: Any, lane: Lane, ends: Mapping[tuple[str, int], int] | None = None) -> int:
        """How many messages the lane has yet to store: of all, or of those before `ends`."""
        return sum(
            one.waiting if ends is None else max(0, ends.get((one.topic, one.number), 0) - one.next)
            for one in self.partitions(admin, lane)
        )

    def partitions_by_lane(self, timeout_s: float = 30) -> dict[str, list[Partition]]:
        """The partitions of every lane, with their offsets."""
        with self.admin(timeout_s) as admin:
            return {lane.value: self.partitions(admin, lane) for lane in Lane}

    def has_workers(self, admin: Any, lane: Lane) -> bool:
        # Not describe_groups, which logs an error for each member that is a Faust consumer.
        stable = admin.list_groups(states_filter=["Stable"])
        return any(group["group_id"] == self.group(lane) for group in stable)


def _shorten_segments(admin: Any, topics: Iterable[str]) -> None:
    """Set SEGMENT_MS on those for which neither the Kafka topic nor the cluster has a setting."""
    wanted = {
        name: ConfigResource("TOPIC", name, {"segment.ms": str(SEGMENT_MS)}) for name in topics
    }
    found = admin.describe_configs(list(wanted.values()), config_filter="all")["topic"]
    unset = [
        wanted[name]
        for name, settings in found.items()  # which are empty if we may not see them
        if settings.get("segment.ms", {}).get("config_source") == "DEFAULT_CONFIG"
    ]
    if unset:
        answers = admin.alter_configs(unset, raise_on_unknown=False, incremental=True)["topic"]
        if refusals := set(answers.values()) - {"OK"}:
            log.warning(
                "Kafka may keep posts for a week beyond its retention, as it would not set "
                "segment.ms=%d on polarwatch's Kafka topics: %s",
                *(SEGMENT_MS, min(refusals)),
            )
