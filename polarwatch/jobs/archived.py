"""Reading the archive's rows as records again, under any study."""

from collections.abc import Mapping
from functools import cache

from polarwatch.ingest.matching import handles_in
from polarwatch.records import Record
from polarwatch.storage.archive import Archived
from polarwatch.storage.database import Connection
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.studies import study_versions
from polarwatch.study import Side, Study


class ArchiveReader:
    """The archive has only keyed hashes of accounts. Those that a study lists can be recognized."""

    def __init__(self, db: Connection, study: Study) -> None:
        self._study, self._names = study, pseudonyms(db)
        self._first_study = next(iter(study_versions(db).values())).study
        self._listed = cache(self._listed_by_code)

    def read(self, row: Archived) -> tuple[Record, str | None]:
        """The record and its side. An account that is neither listed nor in the text is a hash."""
        listed, text = self._listed(row.medium, row.source), row.text or ""
        written = {self._names.code(row.source, name): name for name in handles_in(text)}
        names = [
            listed.get(code) or written.get(code) or (f"#{code}" if code else None)
            for code in [*row.accounts, 0, 0, 0, 0]
        ]
        pairs = zip(names[::2], names[1::2], strict=True)
        record = Record.model_construct(
            id=row.record_id,
            time=row.time,
            medium=row.medium,
            source=row.source,
            text=text,
            account=names[0],
            reply_to=names[2],
            mentions=tuple(filter(None, names[4::2])),
            account_numbers=tuple((name, number) for name, number in pairs if name and number),
        )
        sides = set(self._study.sides_of(record))
        if row.upgrade_side:
            rule = self._first_study.sides_in(row.medium)[row.upgrade_side]
            if not rule.fits(record):
                sides |= _heirs(rule, self._study.sides_in(row.medium))
        return record, sides.pop() if len(sides) == 1 else None

    def _listed_by_code(self, medium: str, source: str) -> dict[int, str]:
        sides = [
            *self._study.sides_in(medium).values(),
            *self._first_study.sides_in(medium).values(),
        ]
        listed = {name for side in sides for name in side.accounts | side.audience_of}
        return {self._names.code(source, name): name for name in listed}


def _heirs(rule: Side, sides: Mapping[str, Side]) -> set[str]:
    """A record from before the archive addressed some account of its side's audience, but which
    is not known. So it can be placed only on a side that still has all of them.
    """
    audience = rule.audience_of
    return {name for name, side in sides.items() if audience and audience <= side.audience_of}
