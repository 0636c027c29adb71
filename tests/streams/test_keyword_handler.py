from types import SimpleNamespace

import numpy as np
from harness import record
from keeper import embed

from polarwatch.ingest.matching import Matcher
from polarwatch.streams.agents.keyword import KeywordHandler
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import load_study


def test_identical_passages_of_a_batch_are_embedded_once_across_time_slices():
    texts, embedded = ["the police came", "the police left"] * 3, []
    matcher = Matcher(load_study())
    mentions = [matcher.mentions(record(text, id=at))[0] for at, text in enumerate(texts)]
    encoder = SimpleNamespace(embed=lambda passages: embedded.extend(passages) or embed(passages))
    pairs = KeywordHandler(Lane.LIVE, None, encoder, CpuScheduler(), None)._embed(mentions)
    assert [one.text for one in embedded] == texts[:2]
    assert [mention for mention, _ in pairs] == mentions
    assert np.array_equal([vector for _, vector in pairs], embed([x.passage for x in mentions]))
