"""The analyses of the Directed Social Regard paper (sections 4.3.2-4.3.5), and the regard gap.

`families` is the number of such tables that are read together: p-values are adjusted over them.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import combinations, count, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.regard_difference import Sample, adjusted_p_values, difference
from polarwatch.analysis.regard_spans import GROUPS, LABELS, Spans

MIN_OCCURRENCES = 20  # of a target on each side; this and the next two are from the paper
TOP_TARGETS = 15
TOP_PAIRS = 40
MIN_PAIR_RECORDS = 2  # one record makes a pair of every actor and recipient in it
MAX_PAIR_DISTANCE = 280  # characters: the paper pairs spans within one tweet

_RELATIONS = {"harm": ("harmful", "victimized"), "help": ("helpful", "aided")}
_STANCES = ("oppose", "advocate")
_ROLES = ("harmful", "helpful", "victimized", "aided")
_PATTERNS: list[tuple[str, tuple[str, ...]]] = [
    *(("label", (label,)) for label in LABELS),
    *(("joint", traits) for traits in product(_STANCES, [*_ROLES, *GROUPS])),
    *(("conditional", traits) for traits in product(["victimized", "harmful"], GROUPS)),
]

Tables = dict[str, list[dict[str, Any]]]  # each table's rows


@dataclass(frozen=True)
class RegardGap:
    n_a: int
    n_b: int
    regard_a: float | None
    regard_b: float | None
    gap: float | None
    low: float | None
    high: float | None
    p_value: float | None
    p_adjusted: float | None


@dataclass(frozen=True)
class Rate:
    label: str
    hits: int
    spans: int


@dataclass(frozen=True)
class Pattern:
    kind: str
    pattern: str
    hits_a: int
    spans_a: int
    hits_b: int
    spans_b: int
    log_odds_ratio: float | None  # None where it would be infinite
    p_fisher: float
    p_value: float | None
    p_adjusted: float | None = None


@dataclass(frozen=True)
class Target:
    rank: int
    target: str
    spans_a: int
    spans_b: int
    median_a: float
    median_b: float
    p_t_test: float | None
    p_value: float | None
    p_adjusted: float | None


@dataclass(frozen=True)
class Pair:
    rank: int
    relation: str
    actor: str
    recipient: str
    records: int
    units: int
    actor_regard: float  # the side's mean Oppose-Advocate for it, over all its spans
    recipient_regard: float


def analyses(
    spans: Spans, records: Mapping[str, list[int]], families: int = 1, *, against_rest: bool = False
) -> Tables:
    """The rates, patterns, targets and pairs, from the numbers of each side's records in `spans`.

    A row has `side`, or `side_a` and `side_b`, and the fields of its dataclass. Every two sides are
    compared or, with `against_rest`, each side and all other records, for which `side_b` is None.
    Only the targets read the rows from `mention_row`.
    """
    of = {side: spans.of_records(numbers) for side, numbers in records.items()}
    tables: Tables = {"rates": [], "patterns": [], "targets": [], "pairs": []}
    tagged = {side: own.tagged() for side, own in of.items()}
    for side, own in tagged.items():
        tables["rates"] += [{"side": side} | asdict(x) for x in rates(own)]
        tables["pairs"] += [{"side": side} | asdict(x) for x in pairs(own)]
    for a, b in [(side, None) for side in of] if against_rest else combinations(of, 2):
        other = spans.without_records(records[a]) if b is None else of[b]
        key = {"side_a": a, "side_b": b}
        tables["patterns"] += [
            key | asdict(x) for x in patterns(tagged[a], other.tagged(), families)
        ]
        tables["targets"] += [key | asdict(x) for x in targets(of[a], other, families)]
    return tables


def gap(a: Sample, b: Sample, families: int = 1) -> RegardGap:
    """The regard gap: side a's mean Oppose-Advocate for one keyword, minus side b's."""
    found = difference(a, b)
    return RegardGap(
        *(len(a.values), len(b.values), a.mean, b.mean, found.estimate, found.low, found.high),
        p_value=found.p_value,
        p_adjusted=adjusted_p_values([found.p_value], families)[0],
    )


def rates(side: Spans) -> list[Rate]:
    counted = (Rate(x, int(side.have(x).sum()), int(side.may_have(x).sum())) for x in LABELS)
    return [rate for rate in counted if rate.spans]


def patterns(a: Spans, b: Spans, families: int = 1) -> list[Pattern]:
    """Every label and pattern for which both sides have spans that could show it."""
    found = []
    for kind, traits in _PATTERNS:
        x, y = _outcomes(a, kind, traits), _outcomes(b, kind, traits)
        if len(x.values) and len(y.values):
            name = (" given " if kind == "conditional" else " and ").join(traits)
            found.append(_pattern(kind, name, x, y))
    p_values = adjusted_p_values([one.p_value for one in found], families)
    return [replace(one, p_adjusted=p) for one, p in zip(found, p_values, strict=True)]


def _outcomes(side: Spans, kind: str, traits: tuple[str, ...]) -> Sample:
    """For each span that could show the pattern, whether it does."""
    first, last = side.have(traits[0]), side.have(traits[-1])
    among = {"joint": side["character"], "conditional": last}.get(kind)
    among = side.may_have(traits[0]) if among is None else among
    return Sample.of((first & last)[among], side["unit"][among])


def _pattern(kind: str, name: str, a: Sample, b: Sample) -> Pattern:
    (hits_a, spans_a), (hits_b, spans_b) = ((int(x.sums.sum()), len(x.values)) for x in (a, b))
    odds_ratio, p_fisher = _fisher_test((hits_a, spans_a - hits_a), (hits_b, spans_b - hits_b))
    p_units = difference(a, b).p_value
    return Pattern(
        *(kind, name, hits_a, spans_a, hits_b, spans_b),
        log_odds_ratio=math.log(odds_ratio) if 0 < odds_ratio < math.inf else None,
        p_fisher=p_fisher,
        # With few hits the t-test's p-value is too small, so take the larger of the two.
        p_value=None if p_units is None else max(p_units, p_fisher),
    )


@lru_cache(maxsize=65_536)  # it is slow, and among many sides the same small tables recur
def _fisher_test(*rows: tuple[int, int]) -> tuple[float, float]:
    from scipy.stats import fisher_exact

    odds_ratio, p_value = fisher_exact(rows)
    return float(odds_ratio), float(p_value)


def targets(a: Spans, b: Spans, families: int = 1) -> list[Target]:
    """The targets whose median Oppose-Advocate differs most, and the keywords at any rank.

    A keyword counts by its mentions, as the tagger often joins it to the next word, as in "police
    reform". p is adjusted over all the targets compared.
    """
    on_a, on_b = (dict(_frequent_targets(side.tagged())) for side in (a, b))
    keywords_a, keywords_b = (dict(_frequent_targets(side.mentions())) for side in (a, b))
    keywords = keywords_a.keys() & keywords_b.keys()
    for name in keywords:
        on_a[name], on_b[name] = keywords_a[name], keywords_b[name]
    medians = {
        name: (float(np.median(on_a[name].values)), float(np.median(on_b[name].values)))
        for name in on_a.keys() & on_b.keys()
    }
    ranked = sorted(medians, key=lambda name: (-abs(medians[name][0] - medians[name][1]), name))
    p_values = [difference(on_a[name], on_b[name]).p_value for name in ranked]
    tested = zip(ranked, p_values, adjusted_p_values(p_values, families), strict=True)
    return [
        Target(
            *(rank, name, len(on_a[name].values), len(on_b[name].values), *medians[name]),
            *(_t_test(on_a[name], on_b[name]), p_value, p_adjusted),
        )
        for rank, (name, p_value, p_adjusted) in enumerate(tested, 1)
        if rank <= TOP_TARGETS or name in keywords
    ]


def _frequent_targets(side: Spans) -> Iterator[tuple[str, Sample]]:
    rows = side.rows[np.argsort(side["target"], kind="stable")]
    ids, starts, sizes = np.unique(rows["target"], return_index=True, return_counts=True)
    for at in np.flatnonzero(sizes >= MIN_OCCURRENCES):
        own = rows[starts[at] : starts[at] + sizes[at]]
        yield side.names[ids[at]], Sample.of(own["oppose_advocate"], own["unit"])


def _t_test(a: Sample, b: Sample) -> float | None:
    """The paper's test, which assumes that spans are independent."""
    from scipy.stats import ttest_ind_from_stats

    if not (np.ptp(a.values) or np.ptp(b.values)):
        return None
    moments = [part for x in (a, b) for part in (x.mean, x.values.std(ddof=1), len(x.values))]
    return float(ttest_ind_from_stats(*moments).pvalue)


def pairs(side: Spans) -> list[Pair]:
    """The harm and help pairs that occur in the most records.

    Ties go to the pair with more units, and then to that whose rarer end the side names more often.
    """
    occurrences = np.bincount(side["target"])
    regard = np.bincount(side["target"], side["oppose_advocate"]) / np.maximum(occurrences, 1)
    found = []
    for relation, labels in _RELATIONS.items():
        actors, recipients = _nearby_pairs(side, *labels)
        keys = actors["target"].astype(np.int64) * len(side.names) + recipients["target"]
        ids, records = _distinct(keys, actors["record"])
        _, units = _distinct(keys, actors["unit"])
        ends = np.column_stack(np.divmod(ids, len(side.names)))
        counts = np.column_stack([records, units, occurrences[ends].min(axis=1)])
        for at in np.lexsort(-counts.T[::-1])[:TOP_PAIRS]:
            if records[at] >= MIN_PAIR_RECORDS:
                found.append((counts[at].tolist(), relation, int(ends[at, 0]), int(ends[at, 1])))
    found.sort(key=lambda pair: pair[0], reverse=True)
    return [
        Pair(
            *(rank, relation, side.names[actor], side.names[recipient], own[0], own[1]),
            *(float(regard[actor]), float(regard[recipient])),
        )
        for rank, (own, relation, actor, recipient) in enumerate(found[:TOP_PAIRS], 1)
    ]


def _nearby_pairs(side: Spans, acting: str, receiving: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Actor and recipient rows: spans with these labels, close together in one record.

    Their targets differ. "We" and "our" in one text say nothing of who helps whom.
    """
    side = side.where(side.have(acting) | side.have(receiving))
    acts, receives = side.have(acting), side.have(receiving)
    record, start, target = side["record"], side["start"], side["target"]
    left, actors, recipients = np.arange(len(record)), [], []
    for step in count(1):
        left = left[left + step < len(record)]
        near = start[left + step] - start[left] <= MAX_PAIR_DISTANCE
        left = left[near & (record[left + step] == record[left])]
        for one, other in ((left, left + step), (left + step, left)):
            paired = acts[one] & receives[other] & (target[one] != target[other])
            actors.append(one[paired])
            recipients.append(other[paired])
        if not len(left):
            break
    return side.rows[np.concatenate(actors)], side.rows[np.concatenate(recipients)]


def _distinct(keys: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each key in order, and how many different values it has."""
    return np.unique(np.unique(np.column_stack([keys, values]), axis=0)[:, 0], return_counts=True)
