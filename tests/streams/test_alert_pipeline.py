"""From a change in one side's words to a webhook. With `-s` it prints how long that took."""

import time
from datetime import UTC, datetime, timedelta
from itertools import count, product
from random import Random

from harness import record, wait_for
from webhook import webhook

from polarwatch.storage.lag import backfill_began
from polarwatch.streams.kafka.topics import Lane

USUAL = ["held a briefing", "closed a road", "gave an update", "issued a statement"]
PLANTED = ["bravely rescued families", "are our heroes", "protect our children", "saved a life"]


def talk(ages, shows, fox_says):
    now, random = datetime.now(UTC), Random(shows)
    for age, show, source in product(ages, range(shows), ("cnn", "foxnews")):
        claim = random.choice(fox_says if source == "foxnews" else USUAL)
        yield record(
            f"At {random.randrange(1, 999)} Main Street police {claim}.",
            id=f"{age}-{show}",
            time=now - timedelta(days=age),
            source=source,
            show=f"Show {show}",
        )


def test_planted_change_of_words_reaches_a_webhook_once_with_two_workers(one_monitor):
    monitor = one_monitor
    with webhook() as server:
        workers = [monitor.start_worker(POLARWATCH_NOTIFY=server.url) for _ in range(2)]
        monitor.send(talk(range(7, 67), 1, USUAL), Lane.BACKFILL)
        wait_for(lambda: monitor.query("SELECT FROM polarwatch.spike_tests LIMIT 1"))
        monitor.drain()
        assert not monitor.query("SELECT * FROM polarwatch.alerts")

        numbers = count()

        def accepted_during_backfill():
            monitor.send([record("The police in 2019.", id=f"old-{next(numbers)}")], Lane.BACKFILL)
            return server.accepted

        wait_for(lambda: not backfill_began(monitor.db, [Lane.BACKFILL.value]))
        accepted_during_backfill()
        sent = time.monotonic()
        monitor.send(talk([0], 20, PLANTED))
        message = wait_for(accepted_during_backfill)[0]
        print(f"\nFrom the records to the webhook: {message['at'] - sent:.1f} s")
        assert message["title"] == "Divergence spike: police in broadcast, cnn and foxnews"
        assert "mostly foxnews that moved" in message["message"]
        assert any(claim in message["message"] for claim in PLANTED)

        strength = "SELECT strength FROM polarwatch.alerts"
        before = monitor.query(strength)
        monitor.send(list(talk([0], 30, PLANTED))[40:])
        wait_for(lambda: monitor.query(strength) != before)
        assert all(worker.running for worker in workers)
        assert monitor.query("SELECT attempts FROM polarwatch.notifications") == [(1,)]
        assert len(server.accepted) == 1
