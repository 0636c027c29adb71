"""From spike tests to alerts: when one opens and resolves, and how late records revise it."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter
from typing import Any

from polarwatch.alerts.evidence import BOTH, gather_evidence
from polarwatch.alerts.window_tests import retest, stored_tests
from polarwatch.analysis.spikes import WINDOWS, WindowTest
from polarwatch.periods import Grain, Period
from polarwatch.storage.alerts import (
    delete_alert,
    insert_alert,
    replace_evidence,
    spike_alerts,
    update_alert,
)
from polarwatch.storage.database import Connection
from polarwatch.storage.rows import Row
from polarwatch.storage.sealing import tests_sealed_before
from polarwatch.storage.spikes import MENTION_KEY, MeasuredSubject

_NAMES = {"divergence": "divergence", "regard": "regard gap"}

HOLD_STRENGTH = 0.6  # keeps an alert open; well under 1, so that noise cannot make it flap
# Whole days under HOLD_STRENGTH before an alert resolves; long enough to span a quiet weekend.
RESOLVE_AFTER = timedelta(3)

_strength = attrgetter("strength")


@dataclass(frozen=True)
class Episode:
    """A run of days with a test at HOLD_STRENGTH or above. With a strong day, it is an alert."""

    first_day: date
    last_day: date
    strong_days: list[date]  # on which a window reached strength 1
    peak: Any  # the strongest test

    @property
    def resolves(self) -> date:
        """The day on which it resolves, unless another test reaches HOLD_STRENGTH first."""
        return self.last_day + RESOLVE_AFTER + timedelta(1)


def episodes(tests: Iterable[Any], sensitivity: float = 1) -> list[Episode]:
    """Group tests, which have a `day`, `window_days` and `strength` and come in order of day."""
    runs: list[list[Any]] = []
    for test in tests:
        if test.strength * sensitivity < HOLD_STRENGTH:
            continue
        if runs and test.day - runs[-1][-1].day <= RESOLVE_AFTER:
            runs[-1].append(test)
        elif not (runs and _repeats_peak(test, max(runs[-1], key=_strength), sensitivity)):
            runs.append([test])
    return [
        Episode(
            run[0].day,
            run[-1].day,
            sorted({test.day for test in run if test.strength * sensitivity >= 1}),
            max(run, key=_strength),
        )
        for run in runs
    ]


def _repeats_peak(test: Any, peak: Any, sensitivity: float) -> bool:
    """Whether a long window still holds the peak of an alert that is over, and would repeat it."""
    return bool(peak.strength * sensitivity >= 1 and (test.day - peak.day).days < test.window_days)


def revise(
    db: Connection, subject: MeasuredSubject, changed: Collection[date], today: date, origin: Row
) -> None:
    """Retest after some days changed. `origin` is the model, study and software version.

    An announced alert keeps its row and is never announced again. It lasts as long as its episode,
    even below the threshold, and is withdrawn if the episode disappears. An unannounced alert is
    deleted if the data no longer supports it. Alerts that ended before the first unsealed test do
    not change, and a new model does not reopen an alert of the model before it.
    """
    retest(db, subject, changed, today)
    sealed = tests_sealed_before(db)
    stored = spike_alerts(db, subject.key, min(changed) - timedelta(max(WINDOWS)))
    since = min([*changed, *(alert.opened.date() for alert in stored)])
    stored = [
        one for one in stored if one.state == "open" or one.last_day + RESOLVE_AFTER >= sealed
    ]
    for episode in episodes(stored_tests(db, subject, since)):
        alert = next((alert for alert in stored if _overlaps(alert, episode)), None)
        if not alert and episode.peak.day < sealed:
            continue
        reopens = alert and alert.announced and alert.state != "open" and today < episode.resolves
        if alert and reopens and alert.model != origin["model"]:
            stored.remove(alert)
        elif episode.strong_days or (alert and alert.announced):
            _write(db, subject, episode, alert, today, origin)
            stored = [other for other in stored if other is not alert]
    for alert in stored:
        if alert.announced:
            resolved = alert.resolved or datetime.now(UTC)
            update_alert(db, alert.id, {"state": "withdrawn", "resolved": resolved})
            replace_evidence(db, alert.id, [], [], [])
        else:
            delete_alert(db, alert.id)


def _overlaps(alert: Any, episode: Episode) -> bool:
    begins_in_time = episode.first_day <= alert.last_day + RESOLVE_AFTER
    return bool(begins_in_time and episode.last_day >= alert.opened.date())


def _write(
    db: Connection, subject: MeasuredSubject, episode: Episode, alert: Any, today: date, origin: Row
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
    evidence = gather_evidence(db, subject, peak)
    row |= {**size, **origin, "moved": evidence.moved}
    row["summary"] = _summary(subject, peak, evidence.moved)
    if alert:
        update_alert(db, number := alert.id, row)
    else:
        number = insert_alert(db, row | _identity(subject))
    replace_evidence(
        db,
        number,
        words=[
            {"side": side, "rank": rank, **asdict(word)}
            for side, words in evidence.words.items()
            for rank, word in enumerate(words, 1)
        ],
        quotes=[
            {"rank": rank, **dict(zip(MENTION_KEY, key, strict=True))}
            for keys in evidence.quotes.values()
            for rank, key in enumerate(keys, 1)
        ],
        frames=[{"rank": rank, **asdict(move)} for rank, move in enumerate(evidence.frames, 1)],
    )


def _identity(subject: MeasuredSubject) -> dict[str, Any]:
    return {
        "kind": subject.measure,
        "subject": str(subject),
        "keyword": subject.keyword,
        "medium": subject.medium,
        "series_a": subject.series[0],
        "series_b": subject.series[1],
    }


def _summary(subject: MeasuredSubject, test: WindowTest, moved: str | None) -> str:
    when = f"in the {test.window_days} days to" if test.window_days > 1 else "on"
    who = {BOTH: " Both sides moved.", None: ""}.get(moved, f" It was mostly {moved} that moved.")
    without = f" Left out for an outage: {', '.join(test.left_out)}." if test.left_out else ""
    change = "a rise of"
    if subject.measure == "regard":  # its sign says which side is the more favourable
        crossed = test.window.value * test.baseline.value < 0
        change = "it changed sides, and passed 0 by" if crossed else "it widened by"
    return (
        f"The {_NAMES[subject.measure]} between {subject.sides[0]} and {subject.sides[1]} on "
        f'"{subject.keyword}" in {subject.medium} was {test.window.value:.4f} {when} {test.day}, '
        f"against {test.baseline.value:.4f} before: {change} {test.rise:.4f} "
        f"(95% interval {test.low:.4f} to {test.high:.4f}).{who}{without}"
    )
