"""The two steps of an audit: a sheet and its key are written, and later read together."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from polarwatch.analysis.audit import MIN_CODED, MIN_CODED_UNITS, agreement, corrected
from polarwatch.analysis.audit_sheet import Key, draw
from polarwatch.analysis.corpus import MOST_MENTIONS, Corpus
from polarwatch.analysis.regard import gap
from polarwatch.analysis.regard_difference import Sample
from polarwatch.inference.regard.scorer import WEIGHTS, regard_network
from polarwatch.ingest.codes import CODE_COLUMN, ID_COLUMN, read_codes
from polarwatch.ingest.files.options import SavedAs
from polarwatch.periods import Period
from polarwatch.records import InputError, explain, printable
from polarwatch.report.audit import Audit
from polarwatch.study import keyword_name
from polarwatch.subjects import Subject
from polarwatch.wording import count, escape_formula

log = logging.getLogger(__name__)

MAX_KEY_BYTES = 2**26  # over two million mentions


@dataclass(frozen=True)
class AuditFiles:
    sheet: Path
    key: Path

    @classmethod
    def named(cls, keyword: str, sheet: Path | None, key: Path | None) -> "AuditFiles":
        """By default `police-audit.csv`, and beside any sheet `police-audit.key.json`."""
        sheet = sheet or Path("-".join([*re.findall(r"\w+", keyword.lower()), "audit.csv"]))
        return cls(sheet, key or sheet.parent / f"{sheet.stem}.key.json")

    def check_new(self) -> None:
        """An old sheet may hold hours of coding, which is worthless without its key."""
        if self.sheet.suffix.lower() != ".csv" or self.sheet == self.key:
            raise InputError("Give the sheet a name that ends in .csv, and its key another name.")
        for path in self.sheet, self.key:
            if path.exists():
                raise InputError(
                    f"{path} exists, and is never overwritten. To read a coded sheet, pass "
                    "--coded. To draw another, give --sheet a new name."
                )
            if not path.parent.is_dir():
                raise InputError(f"Cannot write {path}: its folder does not exist.")


def write_sheet(
    corpus: Corpus,
    subject: Subject,
    dates: Period,
    files: AuditFiles,
    size: int,
    sample: int | None = None,
) -> Key:
    """Draw `size` passages, half from each side, among the mentions that the regard gap counts."""
    if size < 2 * MIN_CODED:
        raise InputError(f"An audit needs a sheet of {2 * MIN_CODED} passages or more.")
    found = corpus.stances(subject.keyword, subject.medium, dates, sample or MOST_MENTIONS)
    sides = [[one for one in found if one.quote.side == side] for side in subject.sides]
    keys, passages = draw(sides, size // 2)
    _require_enough(
        subject,
        ([side.units[index] for index in side.drawn.values()] for side in keys),
        "scored for regard and drawn",
        "Choose more dates, or wait until the monitor has scored them.",
    )
    days = corpus.spans(dates)[subject.medium]
    key = Key(
        subject=subject,
        first_day=days.first,
        last_day=days.last,
        dates=(dates.first, dates.last),
        model=corpus.regard_model,
        synthetic=corpus.study.synthetic,
        sides=keys,
    )
    rows = [(name, escape_formula(text), "") for name, text in passages.items()]
    csv.writer(sheet := io.StringIO()).writerows([(ID_COLUMN, "passage", CODE_COLUMN), *rows])
    _create(files.key, key.model_dump_json().encode())
    _create(files.sheet, sheet.getvalue().encode("utf-8-sig"))  # Excel needs the byte order mark
    return key


def read_key(path: Path, keyword: str) -> Key:
    try:
        with path.open("rb") as file:
            key = Key.model_validate_json(file.read(MAX_KEY_BYTES))
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read: {error.strerror}. Pass --key with the file ending in "
            ".key.json that was written with the sheet."
        ) from None
    except ValidationError as error:
        reason = printable(explain(error)[:200])
        raise InputError(f"{path}: is not the key of an audit: {reason}.") from None
    if keyword_name(keyword) != key.subject.keyword:
        raise InputError(f"{path}: is the key of {key.subject.keyword!r}, and not of {keyword!r}.")
    return key


def read_sheet(sheet: Path, key: Key, saved: SavedAs) -> Audit:
    codes = _codes(sheet, key, saved)
    a, b = sides = [side.with_codes(codes) for side in key.sides]
    _require_enough(key.subject, (x.units[x.coded].tolist() for x in sides), "coded", "Code more.")
    if not key.model.startswith(regard_network(WEIGHTS).name):
        log.warning(
            "This audit is of %r, and says nothing of the errors of the regard model that is "
            "installed now. For those, draw the same mentions again and use the new key.",
            key.model,
        )
    is_coded = [name in codes for name in key.ids]
    return Audit(
        **vars(key.subject),
        first_day=key.first_day,
        last_day=key.last_day,
        model=key.model,
        synthetic=key.synthetic,
        uncoded=is_coded.count(False),
        skipped=is_coded[: len(is_coded) - is_coded[::-1].index(True)].count(False),
        agreement=dict(zip(key.subject.sides, map(agreement, sides), strict=True)),
        uncorrected=gap(Sample.of(a.scores, a.units), Sample.of(b.scores, b.units)),
        corrected=corrected(a, b),
    )


def _codes(sheet: Path, key: Key, saved: SavedAs) -> dict[str, float]:
    known, codes = set(key.ids), dict[str, float]()
    for code in read_codes(sheet, saved):
        if not code.id:
            raise InputError(f"{code.origin}: a code has no id. Restore the id, or delete the row.")
        if code.id not in known:
            raise InputError(
                f"{code.origin}: the id {code.id!r:.60} is not in the key. It was changed, or the "
                "sheet is of another keyword, other dates or another draw. Pass its own --key."
            )
        if codes.setdefault(code.id, code.value) != code.value:
            raise InputError(f"{code.origin}: a second code for {code.id}. Keep one.")
    return codes


def _require_enough(
    subject: Subject, units: Iterable[Sequence[int]], done: str, advice: str
) -> None:
    """`units` has, for each side, the unit of each passage."""
    for side, own in zip(subject.sides, units, strict=True):
        if len(own) < MIN_CODED or len(set(own)) < MIN_CODED_UNITS:
            raise InputError(
                f"An audit needs {MIN_CODED} passages a side, from {MIN_CODED_UNITS} accounts or "
                f"other units. {side!r} has {count(len(own), 'passage')} {done}, from "
                f"{count(len(set(own)), 'unit')}. {advice}"
            )


def _create(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
