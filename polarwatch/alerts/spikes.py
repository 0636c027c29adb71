"""Keeps a pair's stored alerts in line with its tests, however late its records come or go."""

from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta
from typing import Any

from polarwatch.alerts.episodes import QUIET, Episode, episodes
from polarwatch.alerts.evidence import BOTH, gather_evidence
from polarwatch.alerts.history import retest, stored_tests
from polarwatch.analysis.spikes import WINDOWS, WindowTest
from polarwatch.periods import Grain, Period
from polarwatch.storage.alerts import (
    Row,
    delete_alert,
    insert_alert,
    replace_evidence,
    spike_alerts,
    update_alert,
)
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import tests_sealed_before
from polarwatch.storage.spikes import Pair, days_with_talk, mark_untested

_NAMES = {"divergence": "divergence", "regard": "regard gap"}


def revise(db: Connection, pair: Pair, changed: Collection[date], today: date, origin: Row) -> None:
    """Test again after some days changed. `origin` is the model, study and software version.

    An alert that people were told of keeps its row and is never told again: it lasts while its
    episode holds, even under the threshold, and is withdrawn if none is left. Others just follow
    the data, and leave no trace if it no longer bears them out. One that was over before the
    first unsealed test stays as it is.
    """
    retest(db, pair, changed, today)
    sealed = tests_sealed_before(db)
    stored = spike_alerts(db, pair.key, min(changed) - timedelta(max(WINDOWS)))
    since = min([*changed, *(alert.opened.date() for alert in stored)])
    stored = [one for one in stored if one.state == "open" or one.last_day + QUIET >= sealed]
    for episode in episodes(stored_tests(db, pair, since)):
        alert = next((alert for alert in stored if _overlaps(alert, episode)), None)
        if not alert and episode.peak.day < sealed:
            continue
        if episode.strong_days or (alert and alert.announced):
            _write(db, pair, episode, alert, today, origin)
            stored = [other for other in stored if other is not alert]
    for alert in stored:
        if alert.announced:
            resolved = alert.resolved or datetime.now(UTC)
            update_alert(db, alert.id, {"state": "withdrawn", "resolved": resolved})
            replace_evidence(db, alert.id, [], [])
        else:
            delete_alert(db, alert.id)
    if days_with_talk(db, pair, today - timedelta(max(WINDOWS)) - QUIET, today):
        mark_untested(db, pair, today + timedelta(1))  # windows move on even if no record comes


def _overlaps(alert: Any, episode: Episode) -> bool:
    begins_in_time = episode.first_day <= alert.last_day + QUIET
    return bool(begins_in_time and episode.last_day >= alert.opened.date())


def _write(
    db: Connection, pair: Pair, episode: Episode, alert: Any, today: date, origin: Row
) -> None:
    peak, is_open = episode.peak, today < episode.resolves
    opened = episode.strong_days[:1] + ([alert.opened.date()] if alert and alert.announced else [])
    row: dict[str, object] = {
        "state": "open" if is_open else "resolved",
        "opened": Period(Grain.DAY, min(opened)).since,
        "resolved": None if is_open else Period(Grain.DAY, episode.resolves).since,
        "last_day": episode.last_day,
        "last_strong_day": max(episode.strong_days, default=None),
    }
    size = {
        "window_last_day": peak.day,
        "window_days": peak.window_days,
        "value": peak.window.value,
        "baseline": peak.baseline.value,
        **{name: getattr(peak, name) for name in ("rise", "low", "high", "strength")},
    }
    if alert and alert.state != "withdrawn" and size.items() <= alert._asdict().items():
        update_alert(db, alert.id, row)
        return
    evidence = gather_evidence(db, pair, peak)
    row |= {**size, **origin, "moved": evidence.moved}
    row["summary"] = _summary(pair, peak, evidence.moved)
    if alert:
        update_alert(db, number := alert.id, row)
    else:
        number = insert_alert(db, row | _identity(pair))
    replace_evidence(
        db,
        number,
        words=[
            (side, rank, word.word, word.z)
            for side, words in evidence.words.items()
            for rank, word in enumerate(words, 1)
        ],
        quotes=[
            (rank, *key) for keys in evidence.quotes.values() for rank, key in enumerate(keys, 1)
        ],
    )


def _identity(pair: Pair) -> dict[str, Any]:
    return {
        "kind": pair.measure,
        "subject": f"{pair.keyword} in {pair.medium}, {pair.sides[0]} and {pair.sides[1]}",
        "keyword": pair.keyword,
        "medium": pair.medium,
        "series_a": pair.series[0],
        "series_b": pair.series[1],
    }


def _summary(pair: Pair, test: WindowTest, moved: str | None) -> str:
    when = f"in the {test.window_days} days to" if test.window_days > 1 else "on"
    who = {BOTH: " Both sides moved.", None: ""}.get(moved, f" It was mostly {moved} that moved.")
    without = f" Left out for an outage: {', '.join(test.left_out)}." if test.left_out else ""
    return (
        f"The {_NAMES[pair.measure]} between {pair.sides[0]} and {pair.sides[1]} on "
        f'"{pair.keyword}" in {pair.medium} was {test.window.value:.4f} {when} {test.day}, '
        f"against {test.baseline.value:.4f} before: a rise of {test.rise:.4f} "
        f"(95% interval {test.low:.4f} to {test.high:.4f}).{who}{without}"
    )
