"""A sample of the archive, as `offline.corpus` draws one from files."""

from polarwatch.analysis.attention import ANY_WORD, why_no_rates
from polarwatch.analysis.sample import SAMPLE_TEXTS, Drawn, Sample
from polarwatch.inference.encoder import in_windows
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.archived import ArchiveReader
from polarwatch.periods import Period
from polarwatch.storage.corpus import drawn_records, spans
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.word_counts import speech_on
from polarwatch.study import Study


def stored_sample(
    db: Connection, study: Study, medium: str, dates: Period, size: int | None = None
) -> Sample:
    """Sealed days are left out, as their text is gone or about to go."""
    dates = Period.between(max(dates.first, sealed_before(db)), dates.last)
    size, clean, read = size or SAMPLE_TEXTS, Matcher(study).clean, ArchiveReader(db, study).read
    drawn = {
        side: [
            Drawn(row.time, row.unit, clean(read(row)[0]).text)
            for row in drawn_records(db, medium, side, dates, size)
        ]
        for side in study.sides_in(medium)
    }
    span = spans(db, dates).get(medium)
    days = [
        speech_on(db, medium, lambda screened: {ANY_WORD} if screened else (), day)
        for day in (Period.between(*span).days if span else ())
    ]
    return Sample.of(medium, drawn, why_no_rates(days, drawn), size, in_windows)
