from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polarwatch.cli.export import NoQuotesOption, write_file
from polarwatch.cli.options import DatabaseOption, find_database
from polarwatch.records import InputError, printable

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection

_METHODS = {"integrated_gradients": "Integrated Gradients", "log_odds": "log-odds"}


def report(
    jobs: Annotated[
        list[str] | None,
        typer.Argument(help="Any of scores, regard, spikes, leads and words; by default all."),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(
            help="Write the page as one offline file. Words are then made only if named.",
            metavar="FILE",
        ),
    ] = None,
    no_quotes: NoQuotesOption = False,
    minutes: Annotated[
        float | None, typer.Option(help="Each topic's budget for words, on two cores (15).")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs of fine-tuning (6).")] = None,
    sample: Annotated[
        int | None, typer.Option(help="The most passages for a classifier (10000).")
    ] = None,
    layers: Annotated[int | None, typer.Option(help="How many of BERT's it keeps (3).")] = None,
    database: DatabaseOption = None,
) -> None:
    """Run the periodic jobs now, and say what they found. Word lists take minutes a topic."""
    from polarwatch.inference.attribution.effort import chosen_effort
    from polarwatch.report.page import render_report
    from polarwatch.storage.database import open_database
    from polarwatch.storage.settings import stored_study
    from polarwatch.streams.jobs import JOBS, NOTIFY, SCORES, WORDS
    from polarwatch.streams.words import differs, has_due_words, refresh_words

    effort = chosen_effort(minutes=minutes, epochs=epochs, sample=sample, layers=layers)
    is_due = partial(differs, effort)
    known = {name: job for name, job in JOBS.items() if job is not NOTIFY}  # only workers send
    known[WORDS.name] = replace(
        WORDS,
        has_work=partial(has_due_words, is_due=is_due),
        work=partial(refresh_words, effort=effort, is_due=is_due),
    )
    unasked = known.keys() - {WORDS.name} if html else known.keys()
    asked = {name.casefold() for name in jobs or unasked}
    if unknown := asked - known.keys():
        raise InputError(f"There is no job {min(unknown)!r}. Choose from {', '.join(known)}.")
    if html and (html.is_dir() or not html.parent.is_dir()):  # found before the jobs' long wait
        raise InputError(f"Cannot write {html}: give a file's name, in a folder that exists.")
    findings = {"scores": _scores, "spikes": _spikes, "leads": _leads, "words": _words}
    with open_database(find_database(database)) as db:
        if (study := stored_study(db)) and study.synthetic:
            print("The data are synthetic.")
        for name, job in known.items():
            if name in asked or job is SCORES:  # the others read the scores
                job.run(db, on_demand=True)
            if name in asked:
                print(f"\n{name.capitalize()}")
                lines = list(findings[name](db)) if name in findings else ["Up to date."]
                for line in lines or ["Nothing to report."]:
                    print(f"  {printable(line)}", flush=True)
        if html:
            write_file(html, render_report(db, quotes=not no_quotes))
            print(f"\nThe page is in {printable(str(html))}.")


def _scores(db: "Connection") -> Iterator[str]:
    latest = db.execute(
        "SELECT DISTINCT ON (keyword, medium, side_a, side_b) * FROM polarwatch.scores "
        "WHERE grain = 'month' AND low IS NOT NULL "
        "ORDER BY keyword, medium, side_a, side_b, first_day DESC"
    )
    for row in latest:
        yield (
            f'On "{row.keyword}" in {row.medium}, {row.side_a} and {row.side_b} had a divergence '
            f"of {row.divergence:.4f} in {row.period}{'' if row.finished else ' so far'} "
            f"(95% interval {row.low:.4f} to {row.high:.4f}; sp {row.sp:.3f})."
        )


def _spikes(db: "Connection") -> Iterator[str]:
    spikes = db.execute(
        "SELECT state, summary FROM polarwatch.alerts "
        "WHERE kind IN ('divergence', 'regard') ORDER BY opened DESC, summary"
    ).fetchall()
    yield from [spike.summary for spike in spikes if spike.state == "open"] or ["None is open."]
    if past := sum(spike.state == "resolved" for spike in spikes):
        yield f"Resolved earlier: {past}."


def _leads(db: "Connection") -> Iterator[str]:
    from polarwatch.storage.leads import read_comparisons

    groups = defaultdict(list)
    for row in read_comparisons(db):
        sides = " and ".join(row.sides_in_medium_b)
        own = f"{row.side_a} and {row.side_b}"
        media = f"{row.medium_a} ({own}) against {row.medium_b} ({sides})"
        groups[f'"{row.keyword}" in {media}:'].append(row)
    for heading, rows in groups.items():
        yield heading
        for row in rows:
            span = f", {row.first_day} to {row.last_day}" if row.first_day else ""
            if row.measure == "divergence" or not row.reason:
                yield f"  On {row.measure} by {row.grain}{span}: {row.verdict}."
    if not groups:
        yield "No keyword has been used in two media yet."


def _words(db: "Connection") -> Iterator[str]:
    from polarwatch.storage.words import read_classifiers, read_words

    for row in read_classifiers(db):
        yield f"{_subject(row)}, {row.side_a} and {row.side_b}:"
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


def _subject(row: Any) -> str:
    span = f", {row.first_day} to {row.last_day}" if row.first_day else ""
    if not row.lag:
        return f'"{row.topic}" in {row.medium}{span}'
    lag = f"{row.lag} {row.grain}{'s' * (row.lag > 1)}"
    order = "before" if row.leads else "after"
    return f'"{row.keyword}" in {row.medium}, {lag} {order} {row.other_medium}{span}'
