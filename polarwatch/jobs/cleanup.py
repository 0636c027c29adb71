"""The jobs that remove what has expired."""

from datetime import timedelta

from polarwatch.jobs.job import Job
from polarwatch.storage.rejects import erase_rejects, has_expired_rejects
from polarwatch.storage.tombstones import has_expired_tombstones, prune_tombstones

HOURLY = timedelta(hours=1)

TOMBSTONES = Job("tombstones", HOURLY, has_expired_tombstones, prune_tombstones)
REJECTS = Job("rejects", HOURLY, has_expired_rejects, erase_rejects)
