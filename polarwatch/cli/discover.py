import logging
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.analysis.sample import SAMPLE_TEXTS, keep_for_samples
from polarwatch.cli.corpus import Source, reads_files_or_monitor
from polarwatch.cli.output import Format, FormatOption, print_dataclasses, print_rows
from polarwatch.periods import Period
from polarwatch.records import printable
from polarwatch.results import Term
from polarwatch.wording import count

if TYPE_CHECKING:
    from polarwatch.analysis.discovery import Discoveries

TOP = 20
WIDTH = 100

log = logging.getLogger(__name__)


@reads_files_or_monitor
def discover(
    source: Source,
    sample: Annotated[
        int, typer.Option(help="Read at most this many texts a side.", metavar="N", min=1)
    ] = SAMPLE_TEXTS,
    top: Annotated[
        int | None,
        typer.Option(
            help="Show this many terms in a list.",
            show_default=f"{TOP}; all in CSV and JSON",
            metavar="N",
            min=1,
        ),
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Find the words, phrases and names that two sides use most differently."""
    from polarwatch.analysis.discovery import discoveries, period_before, ranked_terms

    periods = filter(None, [source.dates, period_before(source.dates)])
    with source.open(keep=keep_for_samples(periods, sample)) as corpus:
        if form is not Format.TABLE:
            if not (terms := ranked_terms(corpus, source.dates, sample)):
                log.warning("%s", _too_little())
            print_dataclasses(Term, terms[:top], form)
            return
        found = None
        for number, found in enumerate(discoveries(corpus, source.dates, sample)):
            print("\n" * 2 * bool(number), end="")
            _print(found, top or TOP, has_start=bool(period_before(source.dates)))
        if not found:
            _say("Too little data: no two sides said anything in one medium on these dates.")


def _print(found: "Discoveries", top: int, *, has_start: bool) -> None:
    sample, (a, b) = found.sample, found.sides
    sizes = " and ".join(count(len(sample.texts[side])) for side in found.sides)
    _say(f"{a} and {b} in {sample.medium}, {_days(sample.days)}: a sample of {sizes} texts")
    _print_divided(found, top)
    for side, other in (a, b), (b, a):
        _say(f"\nWhat {side} talks about far more (uses per 10,000 words)")
        if why := sample.no_rate[a] or sample.no_rate[b]:
            _say(f"There are no rates, as {why}.")
            continue
        rows = [
            (one.term, f"{one.rate:.1f}", f"{one.other_rate:.1f}", one.units)
            for one in found.favoured
            if one.side == side
        ]
        _table(["term", side, other, "units"], rows[:top])
    _say("\nNewly divided" + (f", compared with {_days(found.earlier)}" if found.earlier else ""))
    if not has_start:
        _say("Give --since to compare these days with those before.")
    elif found.earlier or not found.divided:
        changes = [
            (x.now.term, _interval(x.now), _interval(x.before) if x.before else "too few uses")
            for x in found.newly_divided
        ]
        _table(["term", "divergence (95% interval)", "before"], changes[:top])
    else:
        _say("Too little data in the period before.")


def _print_divided(found: "Discoveries", top: int) -> None:
    _say("\nUsed most differently")
    if not found.terms:
        _say(_too_little())
        return
    significant = [one for one in found.terms if one.significant]
    _say(
        f"Of {count(len(found.terms), 'term')} that both sides use, they use "
        f"{count(len(significant)) if significant else 'none'} differently, at a false discovery "
        "rate of 5%."
        + " There are too few ordinary words for percentiles."
        * (found.terms[0].percentile is None)
    )
    if subjects := found.divided[:top]:
        columns = ["term", "divergence (95% interval)", "percentile", "uses", "units", "p adjusted"]
        _table(columns, list(_rows(subjects)))
        _say("The order allows for noise, so a term with few uses ranks below its divergence.")
    if general := [one.term for one in significant if one.general][:top]:
        _say(f"Also general words: {', '.join(general)}")


def _rows(terms: Sequence[Term]) -> Iterator[Sequence[object]]:
    for one in terms:
        place = None if one.percentile is None else int(one.percentile)
        sizes = f"{one.n_a}, {one.n_b}", f"{one.units_a}, {one.units_b}"
        yield one.term, _interval(one), place, *sizes, f"{one.p_adjusted:.2g}"


def _too_little() -> str:
    from polarwatch.analysis.vocabulary import MIN_TERM_UNITS

    return (
        f"Too little data: no term is used by {MIN_TERM_UNITS} units (accounts, show-days, pages "
        "or hours) on each side. Take more days, or a larger --sample."
    )


def _table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print_rows(list(map(printable, columns)), rows, Format.TABLE)
    else:
        _say("Nothing that is clear of chance.")


def _interval(term: Term) -> str:
    return f"{term.divergence:.3f} ({term.low:.3f} to {term.high:.3f})"


def _days(days: Period | None) -> str:
    return f"{days.first} to {days.last}" if days else "no days"


def _say(text: str) -> None:
    """A newline at its start leaves an empty line above it."""
    print("\n" * text.startswith("\n") + textwrap.fill(printable(text.lstrip("\n")), WIDTH))
