"""A side's year, added up from its stored months and from the mentions of the others."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from polarwatch.analysis.polarization import SAMPLE_SIZE, Units
from polarwatch.analysis.unit_sums import Draw, Summed, lowest, sample_ranks
from polarwatch.periods import Period
from polarwatch.storage import unit_sums
from polarwatch.storage.database import Connection

# A month with fewer mentions a unit is not stored: its sums would be as large as its vectors,
# and nearly as slow to read.
LEAST_MENTIONS_PER_UNIT = 3


def units_in_year(db: Connection, series_id: int, year: Period) -> Units:
    """Call it in the snapshot that has dropped the stale months. It stores those that it lacks."""
    found, months = Summed(), unit_sums.months_with_mentions(db, series_id, year)
    for month, is_stored in months.items():
        for part in (_stored if is_stored else _from_mentions)(db, series_id, month):
            found.add(part)
    if stored := [month for month, is_stored in months.items() if is_stored]:
        found.add_sample(map(Draw._make, unit_sums.read_sample(db, series_id, stored, SAMPLE_SIZE)))
    return found.units()


def _stored(db: Connection, series_id: int, month: Period) -> Iterator[Summed]:
    for names, counts, sums in unit_sums.read_units(db, series_id, month):
        yield Summed({name: row for row, name in enumerate(names)}, np.array(counts, float), sums)


def _from_mentions(db: Connection, series_id: int, month: Period) -> Iterator[Summed]:
    found, day_ranks = Summed(), []
    for day, rows in groupby(unit_sums.counted_in(db, series_id, month), itemgetter(0)):
        mentions = [row[1:] for row in rows]
        found.add(Summed.of_day(day, mentions))
        day_ranks.append(sample_ranks(day, len(mentions)))
    # A month in progress would be written again at every run.
    if month.is_finished and found.counts.sum() >= LEAST_MENTIONS_PER_UNIT * len(found.rows) > 0:
        units = zip(found.rows, found.counts, found.sums, strict=True)
        unit_sums.save_units(db, series_id, month, units)
        places = lowest(ranks := np.concatenate(day_ranks))
        unit_sums.save_sample(db, series_id, month, places, ranks[places].tolist())
    yield found
