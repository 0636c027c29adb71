"""The regard paper's analyses for any grouped texts, each group against the rest."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from polarwatch.analysis.polarization import MIN_UNITS
from polarwatch.analysis.regard import Tables, analyses
from polarwatch.analysis.regard_spans import SpanRow, Spans, span_row, target_of
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL
from polarwatch.analysis.words import HANDLE
from polarwatch.inference.backends import Backend
from polarwatch.inference.regard.decoding import AXES
from polarwatch.ingest.grouped import Columns, Group, GroupedTexts
from polarwatch.ingest.tally import say
from polarwatch.offline.models import Models

if TYPE_CHECKING:
    from pandas import DataFrame

MIN_HANDLE_UNITS = 20  # a handle that fewer units name is likely a private person's
SOMEONE = "@someone"  # stands for all such handles

_TEST = "p_value p_adjusted significant"
COLUMNS = {
    table: f"group {names}".split()
    for table, names in {
        "rates": "label hits spans rate",
        "patterns": f"kind pattern hits spans hits_rest spans_rest log_odds_ratio p_fisher {_TEST}",
        "targets": f"rank target spans spans_rest median median_rest difference p_t_test {_TEST}",
        "pairs": "rank relation actor recipient records units actor_regard recipient_regard",
    }.items()
}


@dataclass(frozen=True)
class GroupRegard:
    """The tables of `polarwatch regard --group-column`, and a row for each span behind them."""

    rates: "DataFrame"
    patterns: "DataFrame"
    targets: "DataFrame"
    pairs: "DataFrame"
    spans: "DataFrame"


def regard_by_group(
    data: "DataFrame | str | PathLike[str] | Iterable[Mapping[str, Any] | str | PathLike[str]]",
    group: str,
    *,
    text: str = "text",
    account: str | None = None,
    encoding: str = "utf-8",
    backend: str = "auto",
    weights: str | PathLike[str] | None = None,
) -> GroupRegard:
    """Compare each group's regard with that of the rest, in a DataFrame, dicts or files.

    `group`, `text` and `account` name columns. What was read and left out is said on standard
    error. Input that cannot be analyzed raises InputError, before the model is loaded.
    """
    import pandas as pd

    models = Models(Backend(backend), Path(weights) if weights else None)
    texts = GroupedTexts(Columns(group, text, account).options(encoding))
    if isinstance(data, pd.DataFrame):
        data = data.astype(object).where(data.notna(), None).to_dict("records")
    given = [data] if isinstance(data, str | PathLike) else list(data)
    texts.add_files(Path(one) for one in given if isinstance(one, str | PathLike))
    texts.add_objects(one for one in given if not isinstance(one, str | PathLike))
    groups = checked_groups(texts)
    spans = score_groups(groups, models)

    names, cleaned = zip(*((one.name, x) for one in groups for x in one.units), strict=True)
    each_span = {
        "group": np.array(names, object)[spans["record"]],
        "text": np.array(cleaned, object)[spans["record"]],
        "start": spans["start"],
        "target": np.array(spans.names, object)[spans["target"]],
        "kind": np.where(spans["character"], "character", "topic"),
    } | {axis: spans[axis] for axis in AXES}
    tables = group_tables(groups, spans)
    frames = {name: pd.DataFrame(rows, columns=COLUMNS[name]) for name, rows in tables.items()}
    return GroupRegard(**frames, spans=pd.DataFrame(each_span))


def checked_groups(texts: GroupedTexts) -> list[Group]:
    """Say what was read and what it cannot show, before the long wait for the model."""
    texts.check()
    groups = texts.groups
    for line in texts.summary():
        say(line)
    if len(groups) == 1:
        say("  There is one group, so there are only rates and pairs. A comparison needs two.")
    elif small := [group.name for group in groups if not _can_be_tested(group)]:
        say(
            f"  Groups with fewer than {MIN_UNITS} units get no p_value: "
            f"{len(small):,} of {len(groups):,}, such as {small[0]!r}."
        )
    return groups


def score_groups(groups: Sequence[Group], models: Models) -> Spans:
    """The spans of the groups' texts, which are numbered in their order."""
    texts = [one for group in groups for one in group.units.items()]

    def score(part: Sequence[tuple[str, int]]) -> list[tuple[int, list[SpanRow]]]:
        scored = models.scorer.score([text for text, _ in part])
        return [
            (unit, [span_row(span, target_of(span, text)) for span in spans])
            for (text, unit), spans in zip(part, scored, strict=True)
        ]

    records = [one for part in models.in_steps("Scoring regard", score, texts) for one in part]
    return Spans.gather(records, _without_rare_handles(records))


def _without_rare_handles(records: Sequence[tuple[int, list[SpanRow]]]) -> dict[str, str]:
    """Each target as it is shown. No study says who is public, so rare handles are hidden."""
    used = {(span[-1], unit) for unit, spans in records for span in spans}
    named = {(handle, unit) for target, unit in used for handle in HANDLE.findall(target)}
    units = Counter(handle for handle, _ in named)
    return {
        target: HANDLE.sub(lambda x: x[0] if units[x[0]] >= MIN_HANDLE_UNITS else SOMEONE, target)
        for target in {target for target, _ in used}
    }


def group_tables(groups: Sequence[Group], spans: Spans) -> Tables:
    """Rows with the keys of `COLUMNS`. The p-values are adjusted over the groups that have any."""
    records, first = {}, 0
    for group in groups:
        records[group.name] = list(range(first, first := first + len(group.units)))
    # Of two groups, each is the other's rest, so there is one comparison.
    families = 1 if len(groups) == 2 else sum(map(_can_be_tested, groups))
    return {
        table: [{name: row[name] for name in COLUMNS[table]} for row in map(_renamed, rows)]
        for table, rows in analyses(spans, records, families, against_rest=True).items()
    }


def _can_be_tested(group: Group) -> bool:
    return len(set(group.units.values())) >= MIN_UNITS


def _renamed(row: dict[str, Any]) -> dict[str, Any]:
    """With a group and the rest for the two sides, and what the monitor's views derive."""
    row = {
        name.removesuffix("_b") + "_rest" if name.endswith("_b") else name.removesuffix("_a"): value
        for name, value in row.items()
    }
    row["group"] = row["side"]
    if "label" in row:
        row["rate"] = row["hits"] / row["spans"]
    if "median" in row:
        row["difference"] = row["median"] - row["median_rest"]
    p_adjusted = row.get("p_adjusted")
    return row | {"significant": p_adjusted is not None and p_adjusted <= SIGNIFICANCE_LEVEL}
