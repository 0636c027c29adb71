"""What the readers of both platforms share."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from polarwatch.records import BadRecord, Record, Rejected

Json = dict[str, Any]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MALFORMED = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


def record_or_reject(
    origin: str, source: str, read: Callable[..., Json | None], *parts: object
) -> list[Record | Rejected]:
    try:
        fields = read(*parts)
        if fields is None:
            return []
        return [Record.from_fields(fields | {"medium": "social", "source": source})]
    except BadRecord as error:
        return [Rejected(origin, str(error))]
    except _MALFORMED as error:
        fault = f"no {error}" if isinstance(error, KeyError) else error
        return [Rejected(origin, f"malformed post: {fault!s:.100}")]
