"""Texts that each have a group, and need no time or source, from tables and JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from polarwatch.ingest.cleaning import plain_text
from polarwatch.ingest.files import FileFormat, ReadOptions, find_files, format_of
from polarwatch.ingest.files.object_rows import items_in
from polarwatch.ingest.files.objects import read_objects
from polarwatch.ingest.files.rows import read_rows
from polarwatch.ingest.files.sheets import read_sheets
from polarwatch.ingest.files.tables import Item
from polarwatch.ingest.files.text import TextFile
from polarwatch.ingest.tally import SHOWN_PER_FILE, say
from polarwatch.records import EARLIEST_TIME, MAX_NAME_LENGTH, InputError, Record, Rejected

MAX_GROUPS = 1000  # each costs a pass over all spans, and more suggests a column of ids
SHOWN_GROUPS = 8

_LIKE_NO_VALUE = ("na", "n/a", "nan", "null")  # "NA" may also be North America
_UNDATED = Record(id="1", time=EARLIEST_TIME, medium="text", source="text", text="")  # for cleaning


@dataclass(frozen=True)
class Columns:
    group: str
    text: str = "text"
    account: str | None = None  # None: a column with a usual name, if any. Empty: none

    def options(self, encoding: str = "utf-8", read_as: FileFormat | None = None) -> ReadOptions:
        for name, given in ("group", self.group), ("text", self.text):
            if not given.strip():
                raise InputError(f"--{name}-column needs the name of a column.")
        chosen = {"text": self.text, "group": self.group, "time": "", "source": ""}
        if self.account is not None:
            chosen |= {"account": self.account, "author": ""}
        return ReadOptions(columns=chosen, encoding=encoding, read_as=read_as)


@dataclass
class Group:
    spellings: Counter[str] = field(default_factory=Counter)
    units: dict[str, int] = field(default_factory=dict)  # the unit of each distinct, cleaned text

    @property
    def name(self) -> str:
        return min(self.spellings, key=lambda one: (-self.spellings[one], one))


@dataclass
class GroupedTexts:
    options: ReadOptions
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    _groups: dict[str, Group] = field(default_factory=lambda: defaultdict(Group))
    _accounts: dict[str, int] = field(default_factory=dict)  # their units
    _count: int = 0
    _without_account: int = 0

    @property
    def groups(self) -> list[Group]:
        return [self._groups[key] for key in sorted(self._groups)]

    def add_files(self, paths: Iterable[Path]) -> None:
        """Raises InputError at a file that cannot be read in full."""
        for path in find_files(paths, self.options):
            self._add(str(path), _items(path, self.options))

    def add_objects(self, objects: Iterable[object]) -> None:
        each = (items_in(one, f"item {at}", self.options) for at, one in enumerate(objects))
        self._add("The input", (item for items in each for item in items))

    def check(self) -> None:
        """Raise InputError unless the chosen columns gave something to analyze."""
        columns = self.options.columns
        if not self._groups:
            raise InputError(f"No row has both a text and a group in {columns['group']!r}.")
        if columns.get("account") and not self._accounts:
            raise InputError(f"No row has an account in {columns['account']!r}.")

    def summary(self) -> list[str]:
        largest = sorted(self.groups, key=lambda group: -len(group.units))
        sizes = ", ".join(f"{one.name} {len(one.units):,}" for one in largest[:SHOWN_GROUPS])
        more = f", and {len(largest) - SHOWN_GROUPS:,} more" * (len(largest) > SHOWN_GROUPS)
        lines = [f"Texts: {self._count:,}. Groups: {sizes}{more}."]
        if self._accounts:
            lines.append(
                f"  Each account is a unit. Accounts: {len(self._accounts):,}. "
                f"Texts without one: {self._without_account:,}."
            )
        else:
            lines.append("  Each text is a unit. If some share an author, pass --account-column.")
        lines += [f"  {n:,} left out: {why}." for why, n in self.left_out.most_common()]
        lines += [
            f"  {' and '.join(map(repr, sorted(one.spellings)))} count as one group."
            for one in largest
            if len(one.spellings) > 1
        ][:SHOWN_GROUPS]
        return lines + [
            f"  {self._groups[key].name!r} counts as a group. If it means none, empty those cells."
            for key in _LIKE_NO_VALUE
            if key in self._groups
        ]

    def _add(self, origin: str, items: Iterable[Item]) -> None:
        read = rejected = 0
        for item in items:
            if isinstance(item, Rejected):
                self.left_out["unreadable"] += 1
                if (rejected := rejected + 1) <= SHOWN_PER_FILE:
                    say(f"{item.origin}: {item.reason}")
                continue
            read += 1
            if isinstance(item, Record):  # a platform's post, in which the group was not found
                self.left_out["no group"] += 1
            elif reason := self._add_row(*item):
                self.left_out[reason] += 1
        if rejected and not read:
            raise InputError(f"{origin}: nothing in it could be read.")

    def _add_row(self, origin: str, row: dict[str, str]) -> str | None:
        """Returns why the row was left out, if it was."""
        if not (name := " ".join(row.get("group", "").split())):
            return "no group"
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(
                f"{origin}: the group has over {MAX_NAME_LENGTH} characters. Check --group-column."
            )
        if not (text := plain_text(_UNDATED.model_copy(update={"text": row["text"]}))):
            return "no text"
        group = self._groups[name.casefold()]
        if len(self._groups) > MAX_GROUPS:
            raise InputError(
                f"{origin}: {self.options.columns['group']!r} has over {MAX_GROUPS:,} different "
                "values. Give --group-column a column of categories, such as a party or a label."
            )
        group.spellings[name] += 1
        if text in group.units:
            return "the same text is already in its group"
        unit = self._count
        if account := (row.get("account") or row.get("author", "")).casefold().removeprefix("@"):
            unit = self._accounts.setdefault(account, unit)
        group.units[text] = unit
        self._count += 1
        self._without_account += not account
        return None


def _items(path: Path, options: ReadOptions) -> Iterator[Item]:
    file = TextFile(path, options.encoding)
    match format_ := format_of(path, options):
        case FileFormat.JSON:
            return read_objects(file, options)
        case FileFormat.TABLE:
            return _whole_rows(read_rows(file, options.columns))
        case FileFormat.XLSX | FileFormat.PARQUET:
            return read_sheets(file, format_, options.columns)
    raise InputError(f"{path}: captions have no columns. Pipe them in from `polarwatch read`.")


def _whole_rows(items: Iterable[Item]) -> Iterator[Item]:
    """Without dates to show where rows begin, an open quote may take in any number of them."""
    for item in items:
        if isinstance(item, Rejected) and item.reason.startswith(("broken quoting", "too large")):
            raise InputError(f"{item.origin}: {item.reason}. Check this row's quotes.")
        yield item
