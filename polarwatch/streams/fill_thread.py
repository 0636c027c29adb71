"""Runs the fill job inside a worker, with its encoder and at the priority of a backfill."""

import logging
from functools import partial
from threading import Thread

from polarwatch.inference.encoder import Encoder, encoder_identity
from polarwatch.jobs.fill import Filler
from polarwatch.records import Record
from polarwatch.storage.database import Session, connect
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane

log = logging.getLogger(__name__)


class FillThread:
    def __init__(
        self, broker: Broker, database_url: str, encoder: Encoder, scheduler: CpuScheduler
    ) -> None:
        self._broker, self._url, self._thread = broker, database_url, Thread()
        embed = partial(scheduler.map, Lane.BACKFILL, encoder.embed)
        self._job = Filler(encoder_identity(encoder.backend), embed, self._ask_for_regard).job

    def start_if_due(self, database: Session) -> None:
        if not self._thread.is_alive() and database.run(self._job.is_due):
            self._thread = Thread(target=self._run, daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            with connect(self._url) as db:
                self._job.run(db)
        except Exception:  # its marks stay, so the next run takes up the work
            log.exception("The fill job failed")

    def _ask_for_regard(self, records: list[Record]) -> None:
        with Producer(self._broker, Lane.REGARD_BACKFILL) as producer:
            for record in records:
                producer.send(record)
