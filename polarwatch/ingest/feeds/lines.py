"""Whole lines from bytes that come in pieces."""

from polarwatch.records import MAX_RECORD_BYTES


class Lines:
    """A line over the limit on records is cut just past it, so that its reader refuses it."""

    def __init__(self) -> None:
        self._rest = b""

    def add(self, chunk: bytes) -> list[bytes]:
        """The lines that this piece completes, without their ends."""
        *lines, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest[: MAX_RECORD_BYTES + 1]
        return [line.removesuffix(b"\r")[: MAX_RECORD_BYTES + 1] for line in lines]
