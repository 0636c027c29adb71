"""Split a stream of byte chunks into lines."""

from polarwatch.records import MAX_RECORD_BYTES


class Lines:
    """A line over the limit on records is truncated just past it, so it is still rejected."""

    def __init__(self) -> None:
        self._rest = b""

    def add(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk completes, without line endings."""
        *lines, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest[: MAX_RECORD_BYTES + 1]
        return [line.removesuffix(b"\r")[: MAX_RECORD_BYTES + 1] for line in lines]
