"""Rows of the Internet Archive's Third Eye, which reads the banners on the screen."""

from collections.abc import Sequence
from datetime import datetime

from polarwatch.channels import source_of
from polarwatch.ingest.internet_archive import content_id, programme_in
from polarwatch.records import BadRecord, Record

_COLUMNS = ("time", "channel", "duration", "clip", "text")


def chyron_record(row: Sequence[str], time: datetime | None = None) -> Record:
    """Read one row, split at its tabs. `time` stands in for its first field. Raises BadRecord."""
    if len(row) != len(_COLUMNS):
        raise BadRecord(f"wrong number of fields: {len(row)}, and a row has {', '.join(_COLUMNS)}")
    stamp, channel, _, clip, text = row
    programme = programme_in(clip)
    record = Record.from_fields(
        {
            "id": "unknown until the time is read",
            "time": time or stamp,
            "medium": "chyron",
            "source": source_of(channel),
            "show": programme and programme.show,
            "text": text.strip(),
        }
    )
    return record.model_copy(update={"id": content_id(record.time, record.text.split())})
