"""The job that lists the words behind each topic, and behind each lead in divergence."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from polarwatch.analysis.words import distinguishing_words, without_handles
from polarwatch.inference.attribution.effort import Budget, Effort, chosen_effort
from polarwatch.jobs.job import Job
from polarwatch.periods import Period
from polarwatch.storage.database import Connection
from polarwatch.storage.lag import BETWEEN_FILES, backfill_is_over
from polarwatch.storage.leads import Lead, significant_leads
from polarwatch.storage.rows import Row
from polarwatch.storage.studies import provenance, stored_study
from polarwatch.storage.words import (
    SampledPassage,
    delete_classifiers,
    sample_passages,
    save_classifier,
    series_sizes,
    stored_classifiers,
)
from polarwatch.study import Study
from polarwatch.subjects import Subject, subjects_of

if TYPE_CHECKING:
    from polarwatch.inference.attribution.sides import Explanation

MIN_AGE = timedelta(days=7)  # of a list, before it is made again
MIN_CHANGE = 0.2  # in the number of mentions; less would hardly move a list
MUCH = 2  # times as many mentions, and a list is made again whatever its age
MIN_MENTIONS = 200  # a side, before training starts by itself
LOWEST_PRIORITY = 19

log = logging.getLogger(__name__)

Ranked = Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Task:
    """What one classifier learns: a topic in one medium, or one of the two media of a lead."""

    topic: str
    subject: Subject  # for a whole topic, its `keyword` is the topic
    series: tuple[Any, ...]  # rows of `series_sizes`
    lead: Lead | None = None

    @property
    def name(self) -> Row:
        """The columns that identify its row."""
        name = {**asdict(self.subject), "topic": self.topic, "keyword": None}
        if not (lead := self.lead):
            return name | {"lag": None}
        leads = self.subject == lead.cause
        other = lead.effect if leads else lead.cause
        return name | {
            "keyword": lead.keyword,
            "grain": lead.grain.value,
            "lag": lead.lag,
            "leads": leads,
            "other_medium": other.medium,
            "other_sides": list(other.sides),
        }

    @property
    def span(self) -> tuple[date, date]:
        """The days to sample: without the leader's last `lag` periods, or the follower's first."""
        if not (lead := self.lead):
            return date.min, date.max
        first, last = lead.first_day, lead.last_day
        for _ in range(lead.lag):
            if self.subject == lead.cause:
                last = Period.containing(lead.grain, last).first - timedelta(1)
            else:
                first = Period.containing(lead.grain, first).last + timedelta(1)
        return first, last

    @property
    def series_ids(self) -> list[int]:
        return [series.id for series in self.series]

    @property
    def mentions(self) -> list[int]:
        """The number of mentions on each side."""
        sides = self.subject.sides
        return [sum(one.mentions for one in self.series if one.side == side) for side in sides]


IsDue = Callable[[Task, Any], bool]  # given the task's stored row, or None


def needs_training(task: Task, stored: Any) -> bool:
    """Whether a scheduled run should train this classifier."""
    if min(task.mentions) < MIN_MENTIONS:
        return False
    if not stored or sum(task.mentions) >= MUCH * stored.mentions:
        return True
    change = abs(sum(task.mentions) - stored.mentions)
    changed = change >= MIN_CHANGE * stored.mentions or stored.series_ids != task.series_ids
    return bool(changed and stored.age >= MIN_AGE)


def needs_first_training(task: Task, stored: Any) -> bool:
    return not stored and needs_training(task, stored)


def differs(effort: Effort, task: Task, stored: Any) -> bool:
    """Whether a run on demand should train it: any change of data or settings counts."""
    now = sum(task.mentions), task.series_ids, effort.model_dump()
    return not stored or (stored.mentions, stored.series_ids, stored.settings) != now


def has_due_words(db: Connection, is_due: IsDue = needs_training) -> bool:
    return any(is_due(*pair) for pair in _tasks_and_rows(db))


def refresh_scheduled_words(db: Connection) -> None:
    """Call it only in a process of its own, because it lowers the priority permanently."""
    os.nice(LOWEST_PRIORITY)
    refresh_words(db, chosen_effort(), needs_training)


def refresh_words(db: Connection, effort: Effort, is_due: IsDue) -> None:
    """Each list is committed as it is finished, so a run that is killed loses only one.

    The lists of a topic share its budget, and so do the two of a lead.
    """
    if not (study := stored_study(db)):
        return
    pairs = _tasks_and_rows(db)
    in_use = {stored.id for _, stored in pairs if stored}
    delete_classifiers(db, {row.id for row in stored_classifiers(db)} - in_use)
    sharing = Counter((one.topic, one.lead) for one, _ in pairs if min(one.mentions))
    for task, stored in pairs:
        if is_due(task, stored):
            seconds = effort.cpu_seconds / max(1, sharing[task.topic, task.lead])
            row, words = _learn(db, study, task, effort, seconds)
            save_classifier(db, row, words, replaces=stored and stored.id)


def log_odds(
    a: Iterable[SampledPassage], b: Iterable[SampledPassage], keywords: Iterable[str]
) -> tuple[Ranked, Ranked]:
    """Rank words by log-odds, counting each once per unit, to cross-check the classifier."""

    def by_unit(passages: Iterable[SampledPassage]) -> Iterator[str]:
        texts = defaultdict(list)
        for sampled in passages:
            texts[sampled.unit].append(sampled.passage.text)
        return map(" ".join, texts.values())

    words_a, words_b = distinguishing_words(by_unit(a), by_unit(b), leave_out=keywords)
    return [(one.word, one.z) for one in words_a], [(one.word, one.z) for one in words_b]


def _tasks_and_rows(db: Connection) -> list[tuple[Task, Any]]:
    rows = stored_classifiers(db)

    def row_of(name: Row) -> Any:
        return next((row for row in rows if all(getattr(row, k) == name[k] for k in name)), None)

    return [(task, row_of(task.name)) for task in _tasks(db)]


def _tasks(db: Connection) -> Iterator[Task]:
    if not (study := stored_study(db)):
        return
    sizes = series_sizes(db)

    def series(keywords: Sequence[str], subject: Subject) -> tuple[Any, ...]:
        medium, sides = subject.medium, subject.sides
        return tuple(
            s for s in sizes if s.keyword in keywords and s.medium == medium and s.side in sides
        )

    for topic, keywords in study.topics.items():
        for medium in sorted({size.medium for size in sizes}):
            for subject in subjects_of(study, topic, medium):
                if found := series(keywords, subject):
                    yield Task(topic, subject, found)
    topic_of = {keyword: topic for topic, words in study.topics.items() for keyword in words}
    for lead in significant_leads(db):
        if lead.measure != "divergence":  # how much a word is used says nothing of its context
            continue
        for subject in (lead.cause, lead.effect):
            if found := series([lead.keyword], subject):
                yield Task(topic_of[lead.keyword], subject, found, lead)


def _learn(
    db: Connection, study: Study, task: Task, effort: Effort, seconds: float
) -> tuple[Row, list[Row]]:
    from polarwatch.inference.attribution.sides import MODEL, explain_sides

    sides, budget = task.subject.sides, Budget(seconds)
    log.info("Finding the words of %r in %r", task.topic, task.subject.medium)
    a, b = (
        sample_passages(
            db, [s.id for s in task.series if s.side == side], *task.span, effort.sample // 2
        )
        for side in sides
    )
    watched = study.watched
    keywords = [w for name in study.topics[task.topic] for w in (name, *watched[name].spellings)]
    passages = (
        [(sampled.unit, without_handles(sampled.passage)) for sampled in side] for side in (a, b)
    )
    result = explain_sides(*passages, keywords=keywords, effort=effort, budget=budget)
    row = {
        **task.name,
        **_figures(result),
        **provenance(study),
        "series_ids": task.series_ids,
        "mentions": sum(task.mentions),
        "first_day": min((sampled.day for sampled in a + b), default=None),
        "last_day": max((sampled.day for sampled in a + b), default=None),
        "cpu_seconds": budget.spent,
        "settings": effort.model_dump(),
        "model": MODEL,
    }
    if not result.ranking:
        return row, []
    lists = {
        "integrated_gradients": (result.ranking.words_a, result.ranking.words_b),
        "log_odds": log_odds(a, b, keywords),
    }
    return row, [
        {"method": method, "side": side, "rank": rank, "word": word, "score": score}
        for method, both in lists.items()
        for side, ranked in zip(sides, both, strict=True)
        for rank, (word, score) in enumerate(ranked, 1)
    ]


def _figures(result: "Explanation") -> Row:
    names = "reason", "n_train", "n_test", "epochs_kept"
    row = {name: getattr(result, name) for name in names}
    if result.evaluation:
        row |= asdict(result.evaluation)
    if result.ranking:
        row["n_attributed"] = result.ranking.passages
        row["completeness_error"] = result.ranking.worst_error
    return row


# `writes` is empty because the job takes hours, and nothing should wait for it. It looks for work
# hourly so that it resumes after a restart, but rebuilds most lists only weekly.
WORDS = Job(
    "words",
    timedelta(hours=1),
    has_due_words,
    refresh_scheduled_words,
    may_start=partial(backfill_is_over, pause=BETWEEN_FILES),
    has_first_work=partial(has_due_words, is_due=needs_first_training),
)
