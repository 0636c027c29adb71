"""The Internet Archive's Third Eye, polled for the banners of the last hours."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import httpx

from polarwatch.ingest.chyrons import chyron_record
from polarwatch.ingest.feeds.backoff import Dropped, Fault, http_client, refused
from polarwatch.ingest.feeds.feed import (
    Clock,
    Coverage,
    Event,
    Profile,
    Progress,
    Wait,
    extended,
    now,
)
from polarwatch.records import MAX_RECORD_BYTES, BadRecord, Record, Rejected

URL = "https://archive.org/services/third-eye.php"
POLL_S = 60  # its rows are stamped by the minute
LONGEST_PAUSE = timedelta(minutes=30)  # with no banner on any channel; also how late a row may be
MAX_HOURS = 24  # the most that other clients are known to ask for
MAX_RESPONSE_BYTES = 16 * 2**20  # a day takes 0.3 MB

_ORIGIN = "the third-eye feed"


@dataclass(frozen=True)
class ThirdEye:
    """The cursor is the time of the newest row. Outages are found from the rows' times."""

    url: str = URL
    silence_s: float = 45
    clock: Clock = now
    profile = Profile(
        "third-eye", "chyron", None, LONGEST_PAUSE, LONGEST_PAUSE, least_wait_s=POLL_S
    )

    def read(self, cursor: str | None) -> Iterator[Event]:
        last = datetime.fromisoformat(cursor) if cursor else None
        covered = Coverage(last, last) if last else None
        known: set[bytes] = set()  # polls overlap
        while True:
            missed = self.clock() - covered.until if covered else timedelta()
            hours = math.ceil((missed + LONGEST_PAUSE) / timedelta(hours=1))
            rows = self._poll(min(hours, MAX_HOURS))
            items = [_record(row) for row in rows if row not in known]
            known = set(rows)
            yield from items
            for time in sorted({item.time for item in items if isinstance(item, Record)}):
                covered = extended(covered, time, LONGEST_PAUSE)
                yield Progress(covered, covered.until.isoformat())
            yield Progress(covered, covered.until.isoformat() if covered else None)
            yield Wait(POLL_S)

    def _poll(self, hours: int) -> list[bytes]:
        url, body = httpx.URL(self.url).copy_set_param("last", hours), bytearray()
        with http_client(self.silence_s) as client, client.stream("GET", url) as response:
            if not response.is_success:
                raise refused(response.status_code, response.headers)
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise Dropped(f"an answer of over {MAX_RESPONSE_BYTES:,} bytes", Fault.HTTP)
        rows = [row for row in bytes(body).splitlines() if row.strip()]
        if not rows or b"\tchannel\t" not in rows[0].lower():  # errors come as HTML, with 200
            raise Dropped("an answer that is not its table", Fault.HTTP)
        return rows[1:]


def _record(row: bytes) -> Record | Rejected:
    try:
        if len(row) > MAX_RECORD_BYTES:
            raise BadRecord(f"too large: {len(row):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
        return chyron_record(row.decode().split("\t", 4))
    except UnicodeError:
        return Rejected(_ORIGIN, "not UTF-8", row)
    except BadRecord as error:
        return Rejected(_ORIGIN, str(error), row)
