"""What each job has found, in sentences for a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from polarwatch.analysis.verdicts import verdicts
from polarwatch.report.numbers import rounded
from polarwatch.storage.alerts import read_moved_frames
from polarwatch.storage.database import Connection
from polarwatch.storage.leads import MEASURE_NAMES, VERDICT_MEASURES, read_comparisons
from polarwatch.storage.page import latest_monthly_rates, latest_monthly_scores
from polarwatch.storage.regard_results import count_unscored
from polarwatch.storage.regard_upgrade import read_upgrade
from polarwatch.storage.views import select
from polarwatch.storage.words import read_classifiers, read_words
from polarwatch.wording import count, moved_frame, units

_METHODS = {"integrated_gradients": "Integrated Gradients", "log_odds": "log-odds"}


def findings(db: Connection, job: str) -> list[str]:
    describe = {
        "scores": _scores,
        "attention": _attention,
        "regard": _regard,
        "spikes": _spikes,
        "leads": _leads,
        "frames": _frames,
        "words": _words,
    }[job]
    return list(describe(db)) or ["Nothing to report."]


def _scores(db: Connection) -> Iterator[str]:
    rows = latest_monthly_scores(db)
    for row, verdict in zip(rows, verdicts(rows), strict=True):
        basis = f"; {units(row)}" if row.unit_kind else ""
        yield (
            f'On "{row.keyword}" in {row.medium}, {row.side_a} and {row.side_b} had a divergence '
            f"of {row.divergence:.4f} in {row.period}{'' if row.finished else ' so far'} "
            f"(95% interval {row.low:.4f} to {row.high:.4f}; sp {row.sp:.3f}{basis}): "
            f"{verdict.label}, with an adjusted p of {verdict.p_adjusted:.3f}."
        )


def _attention(db: Connection) -> Iterator[str]:
    for row in latest_monthly_rates(db):
        start = f'On "{row.keyword}" in {row.medium}, {row.side_a} and {row.side_b} had'
        when = f"in {row.period}{'' if row.finished else ' so far'}"
        if row.no_rate:
            yield f"{start} no rate {when}, because {row.no_rate}."
        else:
            rates = f"{rounded(row.rate_a)} and {rounded(row.rate_b)}"
            yield f"{start} {rates} mentions per 10,000 words {when}."


def _regard(db: Connection) -> Iterator[str]:
    if upgrade := read_upgrade(db):
        yield f"{upgrade.notice}."
    if waiting := count_unscored(db):
        yield f"The results leave out {count(waiting, 'mention')} still waiting for regard."
    elif not upgrade:
        yield "Up to date."


def _spikes(db: Connection) -> Iterator[str]:
    spikes = select(db, "alerts", kind=["divergence", "regard"], order="-opened summary")
    for spike in (current := [spike for spike in spikes if spike.state == "open"]):
        yield spike.summary
        yield from (f"  {moved_frame(move)}" for move in read_moved_frames(db, spike.id))
    if not current:
        yield "None is open."
    if past := sum(spike.state == "resolved" for spike in spikes):
        yield f"Resolved earlier: {past}."


def _leads(db: Connection) -> Iterator[str]:
    groups = defaultdict(list)
    for row in read_comparisons(db):
        sides = " and ".join(row.sides_in_medium_b)
        own = f"{row.side_a} and {row.side_b}"
        media = f"{row.medium_a} ({own}) against {row.medium_b} ({sides})"
        groups[f'"{row.keyword}" in {media}:'].append(row)
    for heading, rows in groups.items():
        yield heading
        for row in rows:
            if row.measure in VERDICT_MEASURES or not row.reason:
                name = MEASURE_NAMES[row.measure]
                yield f"  On {name} by {row.grain}{_date_range(row)}: {row.verdict}."
    if not groups:
        yield "No keyword has been used in two media yet."


def _frames(db: Connection) -> Iterator[str]:
    """Each side's commonest frame in its latest month."""
    rows = select(db, "frames", order="keyword medium side -first_day -share frame_id")
    for _, (row, *_) in groupby(rows, lambda row: (row.keyword, row.medium, row.side)):
        yield (
            f"{row.keyword} in {row.medium}, {row.period}, the commonest frame for {row.side}: "
            f"“{row.label}”, {row.share:.0%} of {count(row.mentions, 'mention')}."
        )


def _words(db: Connection) -> Iterator[str]:
    for row in read_classifiers(db):
        yield f"{_classifier_heading(row)}, {row.side_a} and {row.side_b}:"
        if row.n_test:
            yield (
                f"  On {row.n_test:,} held-out passages, balanced accuracy is "
                f"{row.balanced_accuracy:.2f} (p = {row.p_value:.2g}), accuracy "
                f"{row.accuracy:.2f}, precision {row.precision:.2f}, recall {row.recall:.2f} "
                f"and F1 {row.f1:.2f}."
            )
        if row.reason:
            yield f"  No words are listed: {row.reason}."
            continue
        words = read_words(db, row.id)
        for side in (row.side_a, row.side_b):
            for method, name in _METHODS.items():
                listed = (w for w in words if (w.side, w.method) == (side, method))
                text = ", ".join(word.word + "*" * word.shared for word in listed)
                yield f"  {side}, by {name}: {text or 'none'}."
        if any(word.shared for word in words):
            yield f"  * also listed in {row.other_medium}."


def _classifier_heading(row: Any) -> str:
    if not row.lag:
        return f'"{row.topic}" in {row.medium}{_date_range(row)}'
    lag = count(row.lag, row.grain)
    order = "before" if row.leads else "after"
    return f'"{row.keyword}" in {row.medium}, {lag} {order} {row.other_medium}{_date_range(row)}'


def _date_range(row: Any) -> str:
    return f", {row.first_day} to {row.last_day}" if row.first_day else ""
