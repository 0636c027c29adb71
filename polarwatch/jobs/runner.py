"""The list of jobs. A worker runs each in a process of its own: `python -m` this, and its name."""

import logging
import sys
from fnmatch import fnmatch

from polarwatch.jobs.attention import ATTENTION
from polarwatch.jobs.cleanup import REJECTS, TOMBSTONES
from polarwatch.jobs.frames import FRAMES
from polarwatch.jobs.job import Job
from polarwatch.jobs.leads import LEADS
from polarwatch.jobs.notify import NOTIFY
from polarwatch.jobs.regard import REGARD
from polarwatch.jobs.retention import PRIVATE_POSTS, retention_job
from polarwatch.jobs.scores import SCORES
from polarwatch.jobs.spikes import SPIKES
from polarwatch.jobs.words import WORDS
from polarwatch.settings import read_settings
from polarwatch.storage.database import open_database

ANALYSES = [
    SCORES,
    ATTENTION,
    REGARD,
    SPIKES,
    LEADS,
    FRAMES,
    WORDS,
]  # those that a report may run, in this order
RETENTION = retention_job([job for job in ANALYSES if job.reads])
JOBS = {job.name: job for job in [*ANALYSES, NOTIFY, RETENTION, PRIVATE_POSTS, TOMBSTONES, REJECTS]}


def jobs_behind(view: str) -> list[Job]:
    """The jobs that bring a view up to date. Scores and rates come first, as others read them."""
    writers = [job for job in ANALYSES if any(fnmatch(view, one) for one in job.writes)]
    return list(dict.fromkeys([SCORES, *[ATTENTION] * (LEADS in writers), *writers]))


if __name__ == "__main__":
    logging.basicConfig()
    with open_database(read_settings().require("database")) as connection:
        JOBS[sys.argv[1]].run(connection)
