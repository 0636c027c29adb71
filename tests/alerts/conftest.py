"""Two sides' talk, with made-up vectors, stored by the code that the agents use."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import product

import numpy as np
import pytest
from harness import record
from keeper import deleted
from storing import store

from polarwatch.jobs.spikes import refresh_spikes
from polarwatch.records import Mention, Passage
from polarwatch.storage.database import Connection, connect, migrate
from polarwatch.storage.lag import save_sample
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study

STUDY = load_study(keywords=["police", "climate"], sides=["cnn", "foxnews"])
DIMS = 32


@dataclass
class Newsroom:
    db: Connection
    shift: float = 0.6  # of a spiking side's vectors
    today: date = field(default_factory=lambda: datetime.now(UTC).date())

    def talk(
        self,
        ages,
        *,
        spiking=(),
        keyword="police",
        sides=("cnn", "foxnews"),
        a_day=3,
        medium="broadcast",
    ):
        """Store so many days ago, and return the records. When spiking, Fox says 'heroes'."""
        embedded = []
        for age, number, side in product(ages, range(a_day), sides):
            seed = [age + 1000, number, len(side), len(keyword)]
            vector = np.random.default_rng(seed).normal(0, 0.05, DIMS)
            spike = side == "foxnews" and age in spiking
            vector[0] += self.shift * spike
            one = record(
                f"{keyword} are heroes" if spike else f"{keyword} are nearby",
                id=f"{keyword}-{age}-{number}",
                source=side,
                medium=medium,
                show=f"Show {number}",
                url=f"https://example.org/{side}/{age}_{number}",
            )
            midnight = datetime.combine(self.today - timedelta(age), time(), UTC)
            one = one.model_copy(update={"time": midnight + timedelta(minutes=number)})
            series, passage = STUDY.series(keyword, medium, side), Passage(one.text, 0, 6)
            embedded.append((Mention(one, series, 0, passage, hash(one.id)), vector))
        store(self.db, STUDY, "made-up", embedded)
        return [mention.record for mention, _ in embedded]

    def talk_live(self, ages, **options):
        """As `talk`, which stores as a backfill does."""
        (before,) = self.query("SELECT now()")
        self.talk(ages, **options)
        self.db.execute("UPDATE mentions SET backfilled = NULL WHERE backfilled > %s", before)

    def delete(self, records):
        store(self.db, STUDY, "made-up", [], list(map(deleted, records)))

    def sample(self, seconds_ago=0, **lanes):
        """Store a lag sample. Lanes that are not given as (sent, waiting) are empty."""
        now = self.query("SELECT now()")[0].now - timedelta(seconds=seconds_ago)
        save_sample(self.db, now, {"live": (0, 0), "backfill": (0, 0)} | lanes)

    def run(self, days_later=0):
        refresh_spikes(self.db, self.today + timedelta(days_later))
        return self.alerts()

    def run_until_announced(self, days_later=0):
        self.run(days_later)
        self.sample(20), self.sample()
        return self.run(days_later)

    def alerts(self):
        return self.query("SELECT * FROM polarwatch.alerts ORDER BY opened, id")

    def query(self, sql, *parameters):
        return self.db.execute(sql, parameters or None).fetchall()


@pytest.fixture
def newsroom(one_database_url):
    with connect(one_database_url) as db:
        migrate(db)
        adopt_study(db, STUDY)
        yield Newsroom(db)


@pytest.fixture
def each_newsroom(db):
    adopt_study(db, STUDY)
    return Newsroom(db)
