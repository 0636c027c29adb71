"""What a change of study would do, in words, and how much it would hide."""

from collections import Counter
from collections.abc import Collection, Iterator

from pydantic import BaseModel

from polarwatch.jobs.fill import Reviser
from polarwatch.jobs.retention import MONTHS, private_days
from polarwatch.records import SET_ASIDE, Series
from polarwatch.storage import filling
from polarwatch.storage.archive import key_of
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import sealed_series
from polarwatch.storage.settings import setting
from polarwatch.storage.stale import ALL_KEYWORDS
from polarwatch.storage.sums import counted_by_series
from polarwatch.study import Keyword, Side, Study
from polarwatch.wording import count

SHOWN = 5  # accounts or spellings in a line


def differences(old: Study, new: Study) -> list[str]:
    """A line for each keyword, side or list that differs."""
    lines = []
    for name in old.watched | new.watched:
        lines += _differences(f'the keyword "{name}"', old.watched.get(name), new.watched.get(name))
    for medium in old.sides | new.sides:
        before, after = old.sides_in(medium), new.sides_in(medium)
        for name in before | after:
            where = f"the side {name} in {'any other medium' if medium == '*' else medium}"
            lines += _differences(where, before.get(name), after.get(name))
    lines += _differences("the public list", old.public, new.public)
    was, now = ({feed.name: feed for feed in its.feeds} for its in (old, new))
    for name in was | now:
        if was.get(name) != now.get(name):
            verb = "Adds" if name not in was else "Changes" if name in now else "Removes"
            lines.append(f"{verb} the feed {name}.")
    return lines or (["Regroups the topics."] if old != new else [])


def losses(db: Connection, old: Study, new: Study) -> list[str]:
    """A sentence for each thing that the new study would hide, or no longer keep."""
    hidden: Counter[tuple[str, str]] = Counter()
    counted = counted_by_series(db)
    for series, mentions in counted.items():
        if series.keyword not in new.watched:
            hidden[series.keyword, series.medium] += mentions
    narrowed = {name for name, its in new.watched.items() if _narrows(old.watched.get(name), its)}
    for medium in sorted({series.medium for series in counted}):
        sides_differ = old.sides_in(medium) != new.sides_in(medium)
        if changed := {*new.watched, ALL_KEYWORDS} if sides_differ else narrowed:
            hidden += _no_longer_counted(db, new, medium, changed, narrowed)
    lines = [
        f'Hides {count(mentions, "mention")} of "{keyword}" in {medium}.'
        for (keyword, medium), mentions in sorted(hidden.items())
    ]
    if sealed := [series for series in sealed_series(db) if not _still_defines(new, series)]:
        keywords = ", ".join(sorted({f'"{series.keyword}"' for series in sealed}))
        lines.append(f"Hides sealed results for {keywords}, which cannot be computed again.")
    if lines:
        months = setting(db, MONTHS)
        limit = f"until retention drops it, after {months} months" if months else "for good"
        lines.append(f"What is hidden is kept {limit}, and `polarwatch study undo` shows it again.")
    if dropped := sorted({keyword for keyword, _ in hidden} - new.watched.keys()):
        lines.append(
            f"A private post that only mentions {_listed(dropped)} will now be dropped "
            f"{private_days(db)} days after it arrives."
        )
    return lines + list(_no_longer_kept(old, new))


def _no_longer_counted(
    db: Connection, study: Study, medium: str, changed: set[str], narrowed: set[str]
) -> Counter[tuple[str, str]]:
    """A dry run of the fill job, on the records that have mentions."""
    reviser, lost = (
        Reviser(db, study, narrowed | (changed & {ALL_KEYWORDS})),
        Counter[tuple[str, str]](),
    )
    for rows in filling.records_with_mentions(db, medium, changed):
        revisions = reviser.revisions(rows)
        stored = filling.stored_mentions(db, [revision.row for revision in revisions])
        for revision in revisions:
            for keyword, new in revision.mentions.items():
                before = sum(one.is_current for one in stored[key_of(revision.row)][keyword])
                after = sum(one.mention.series.version != SET_ASIDE for one in new)
                lost[keyword, medium] += max(before - after, 0)
    return +lost


def _no_longer_kept(old: Study, new: Study) -> Iterator[str]:
    for medium in old.sides | new.sides:
        before, after = old.sides_in(medium).values(), new.sides_in(medium).values()
        for rule in Side.model_fields:
            was, now = ({x for side in its for x in getattr(side, rule)} for its in (before, after))
            if was - now:
                yield f"Stops keeping new records in {medium} for {rule} {_listed(was - now)}."


def _narrows(old: Keyword | None, new: Keyword) -> bool:
    """Whether some mention of the old definition may be none of the new."""
    return bool(old and old.model_copy(update={"spellings": old.spellings | new.spellings}) != new)


def _still_defines(study: Study, series: Series) -> bool:
    known = series.keyword in study.watched and series.side in study.sides_in(series.medium)
    return known and series == study.series(series.keyword, series.medium, series.side)


def _differences(what: str, old: BaseModel | None, new: BaseModel | None) -> list[str]:
    if not (old and new):
        return [f"{'Adds' if new else 'Removes'} {what}."]
    parts = []
    for (name, before), (_, after) in zip(old, new, strict=True):
        if isinstance(after, bool):
            parts += [f"{name} becomes {str(after).lower()}"] * (before != after)
            continue
        parts += [f"{name} gains {_listed(after - before)}"] * bool(after - before)
        parts += [f"{name} loses {_listed(before - after)}"] * bool(before - after)
    return [f"Changes {what}: {'; '.join(parts)}."] if parts else []


def _listed(names: Collection[str]) -> str:
    more = f" and {count(len(names) - SHOWN)} more" if len(names) > SHOWN else ""
    return ", ".join(sorted(names)[:SHOWN]) + more
