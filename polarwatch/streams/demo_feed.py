"""The demo's feed: synthetic history, and then a little more every few seconds."""

import time
from datetime import UTC, datetime

from polarwatch.ingest import synthetic
from polarwatch.settings import read_settings
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane

# Each live mention costs both models a batch of its own, and shortens the history's time slices.
INTERVAL_S = 10
CHATTER_RECORDS = 2  # for each mention, about as in the history

if __name__ == "__main__":
    settings = read_settings()
    broker = Broker(settings.require("broker"), settings.require("namespace"))
    with Producer(broker, Lane.BACKFILL) as backfill:
        for record in synthetic.history(datetime.now(UTC)):
            backfill.send(record)
    with Producer(broker, Lane.LIVE) as live:
        while True:
            live.send(synthetic.live_record(datetime.now(UTC)))
            for _ in range(CHATTER_RECORDS):
                live.send(synthetic.live_chatter(datetime.now(UTC)))
            time.sleep(INTERVAL_S)
