"""A small study with known talk in it, stored and scored by the monitor's own code."""

import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from zlib import crc32

import numpy as np
from harness import record
from storing import store

from polarwatch.analysis.regard_spans import target_of
from polarwatch.jobs.attention import refresh_attention
from polarwatch.jobs.regard import refresh_regard
from polarwatch.jobs.scores import refresh_scores
from polarwatch.jobs.spikes import refresh_spikes
from polarwatch.records import Mention, Passage, Span
from polarwatch.report.backlog import Backlog
from polarwatch.report.site import Site
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.regard import Regard, store_regard
from polarwatch.storage.studies import adopt_study
from polarwatch.study import Study, load_study

LONG_NAMES = [f"the residents of the old harbour town on the {x} bank" for x in ("left", "right")]
REGARD = {
    **dict.fromkeys(["looters", "<u>mob</u>", "vandals"], (-0.8, -0.7, 0)),
    **dict.fromkeys(["shopkeepers", *LONG_NAMES], (0.6, 0, -0.7)),
    r"\b(we|our)\b": (0.5, 0.5, 0.5),
}


@dataclass
class Studio:
    db: Connection
    url: str
    study: Study = field(init=False)
    today: date = field(default_factory=lambda: datetime.now(UTC).date())

    def watch(self, keywords=("police", "taxes"), sides=("cnn", "foxnews"), synthetic=False):
        study = load_study(keywords=keywords, sides=sides)
        self.study = study.model_copy(update={"synthetic": synthetic})
        adopt_study(self.db, self.study)

    def talk(
        self,
        keyword,
        ages,
        *,
        apart=False,
        shows=3,
        text="{} came up",
        noise=0.02,
        stances=None,
        **fields,
    ):
        """Both sides, so many days ago. If apart, the second opposes it and means another thing.

        `text` may be a pair, with one for each side.
        """
        embedded, regard = [], []
        for age, show, (number, side) in product(ages, range(shows), enumerate(self.sides)):
            vector = np.random.default_rng([age, show, number]).normal(0, noise, 16)
            vector[int(apart and number)] += 1
            said = (text if isinstance(text, str) else text[number]).format(keyword, age)
            one = record(said, id=f"{keyword} {age} {show}", source=side, show=f"{show}", **fields)
            one = one.model_copy(update={"time": datetime.combine(self.day(age), time(), UTC)})
            start = said.index(keyword)
            passage = Passage(said, start, start + len(keyword))
            series = self.study.series(keyword, "broadcast", side)
            mention = Mention(one, series, 0, passage, crc32(one.id.encode()))
            embedded.append((mention, vector / np.linalg.norm(vector)))
            stance = (stances or (0.25, -0.5 if apart else 0.25))[number] + vector[2] / noise / 50
            itself = Span(passage.start, passage.end, keyword, "topic", stance, 0, 0)
            regard.append(Regard(mention, itself, spans_in(said), spans_in(said)))
        store(self.db, self.study, "made-up encoder", embedded)
        store_regard(self.db, "made-up regard", regard)

    def run_jobs(self):
        refresh_scores(self.db)
        refresh_attention(self.db)
        refresh_regard(self.db)
        refresh_spikes(self.db, self.today)

    def day(self, age):
        return self.today - timedelta(age)

    @property
    def sides(self):
        return list(self.study.sides_in("broadcast"))


def spans_in(text):
    found = [(word, scores) for name, scores in REGARD.items() for word in re.finditer(name, text)]
    found.sort(key=lambda pair: pair[0].start())
    spans = [Span(*word.span(), word[0], "character", *scores) for word, scores in found]
    return [(span, target_of(span, text)) for span in spans]


@contextmanager
def live_site(db):
    with snapshot(db):
        yield Site(db, Backlog(0), live=True)
