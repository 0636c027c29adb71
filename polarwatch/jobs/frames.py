"""The job that keeps each keyword's frames, and each side's monthly shares of them."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from polarwatch.jobs.job import Job
from polarwatch.periods import ALWAYS, Grain, Period, latest_day, utc_today
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.frames import (
    has_mostly_unread_days,
    next_frame_id,
    replace_frames,
    stored_centres,
)
from polarwatch.storage.lag import BETWEEN_FILES, backfill_is_over
from polarwatch.storage.rows import Row
from polarwatch.storage.settings import ENCODER, setting
from polarwatch.storage.stale import FRAMES_JOB as JOB
from polarwatch.storage.stale import Input, stale_work, take_days
from polarwatch.storage.studies import stored_study
from polarwatch.storage.sums import days_with_mentions
from polarwatch.study import Study

if TYPE_CHECKING:
    from polarwatch.analysis.corpus import Use
    from polarwatch.analysis.frames import Frames

MONTH_SAMPLE = 5_000  # mentions a side; a share is then known to a point and a half


def has_stale_frames(db: Connection) -> bool:
    return bool(stale_work(db, JOB, Input.MENTIONS, last=latest_day()))


def has_unread_history(db: Connection) -> bool:
    """Yesterday and today do not count, as a live feed keeps them stale."""
    return has_mostly_unread_days(db, JOB, utc_today() - timedelta(1))


def refresh_frames(db: Connection) -> None:
    stale = stale_work(db, JOB, Input.MENTIONS, last=latest_day())
    for keyword, medium in sorted({(one.keyword, one.medium) for one in stale}):
        with snapshot(db):
            take_days(db, JOB, Input.MENTIONS, medium, keyword, last=latest_day())
            if study := stored_study(db):
                _refit(db, study, keyword, medium)


def _refit(db: Connection, study: Study, keyword: str, medium: str) -> None:
    """The frames are those that `explain` finds. Each takes the id of the one it continues."""
    import numpy as np

    from polarwatch.analysis.clustering import successors
    from polarwatch.analysis.corpus import MOST_MENTIONS, vectors_of
    from polarwatch.analysis.frames import Frames
    from polarwatch.analysis.series import periods_touching
    from polarwatch.jobs.corpus import StoredCorpus
    from polarwatch.jobs.descriptions import refresh_descriptions

    read = partial(StoredCorpus(db, study).uses, keyword, medium)
    uses, old = read(ALWAYS, MOST_MENTIONS), stored_centres(db, keyword, medium)
    frames, unused = Frames.find(keyword, uses), count(next_frame_id(db, keyword, medium))
    continued = successors(np.array([*old.values()]), frames.centres, vectors_of(uses))
    ids = [[*old][continued[at]] if at in continued else next(unused) for at in range(len(frames))]
    months = periods_touching(days_with_mentions(db, keyword, medium), [Grain.MONTH])
    model = setting(db, ENCODER)
    shares = [
        {"model": model, "version": study.series(keyword, medium, str(row["side"])).version, **row}
        for month in (months if frames else ())
        for row in _shares(frames, ids, month, read(month, MONTH_SAMPLE))
    ]
    replace_frames(db, keyword, medium, dict(zip(ids, frames.centres, strict=True)), shares)
    refresh_descriptions(db, study, medium, uses, frames, ids)


def _shares(
    frames: "Frames", ids: list[int], month: Period, uses: Sequence["Use"]
) -> Iterator[Row]:
    from polarwatch.analysis.frames import share

    dated = {"first_day": month.first, "last_day": month.last, "period": month.label}
    for side in {use.quote.side for use in uses}:
        samples = frames.samples([use for use in uses if use.quote.side == side])
        for frame_id, label, sample in zip(ids, frames.labels, samples, strict=True):
            found = share(sample)
            yield {
                **dated,
                **{"side": side, "frame_id": frame_id, "label": label},
                **{"mentions": len(sample.values), "units": len(sample.counts)},
                **{"share": found.value, "low": found.low, "high": found.high},
            }


FRAMES = Job(
    JOB,
    timedelta(hours=1),  # it reads a keyword's whole history
    has_stale_frames,
    refresh_frames,
    reads=(Input.MENTIONS,),
    writes=("frames",),
    may_start=partial(backfill_is_over, pause=BETWEEN_FILES),
    has_first_work=has_unread_history,
)
