from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import numpy as np
from talk import embed

from polarwatch.inference.backends import Backend
from polarwatch.records import Passage
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.job_threads import JobThreads
from polarwatch.streams.kafka.topics import Lane


def test_vocabulary_gives_way_to_other_jobs_and_to_live_records():
    scheduler, asked = CpuScheduler(), []
    threads = JobThreads(None, "", SimpleNamespace(backend=Backend.TORCH, embed=embed), scheduler)
    database = SimpleNamespace(run=lambda is_due: asked.append(is_due.__self__.name))
    groups = [[Passage(f"text {n}", 0, 4), Passage(f"text {n}", 5, 6)] for n in range(9)]
    threads.start_those_due(database, other_jobs_run=True)
    with ThreadPoolExecutor() as pool:
        vectors = pool.submit(threads.embed_in_spare_time, groups)
        assert not wait([vectors], 0.1).done
        with scheduler.take(Lane.LIVE, 0):
            threads.start_those_due(database, other_jobs_run=False)
            assert not wait([vectors], 0.1).done
    assert np.array_equal(vectors.result(), list(map(embed, groups)))
    assert asked == ["fill", "fill", "vocabulary"]
