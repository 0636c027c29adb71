import json
import sys
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from polarwatch.periods import utc_today
from polarwatch.records import InputError, printable

if TYPE_CHECKING:
    from polarwatch.analysis.granger import LeadLag

MAX_LAG = 60  # five years of months; the work grows with the cube of the lag


def _per_file(what: str, default: str) -> Any:
    help_ = f"{what}: once for both files, or twice for one each."
    return typer.Option(help=help_, metavar="NAME", show_default=default)


def granger(
    a: Annotated[Path, typer.Argument(help="A table with the columns period and value.")],
    b: Annotated[Path, typer.Argument(help="Another, with periods of the same length.")],
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    max_lag: Annotated[
        int, typer.Option(min=1, max=MAX_LAG, help="Fewer lags need fewer periods.")
    ] = 12,
    period_column: Annotated[list[str] | None, _per_file("The column of periods", "period")] = None,
    value_column: Annotated[list[str] | None, _per_file("The column of values", "value")] = None,
    encoding: Annotated[list[str] | None, _per_file("The encoding", "utf-8")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 03/04/2020.")
    ] = None,
    decimal_comma: Annotated[
        bool | None, typer.Option("--decimal-comma/--decimal-point", help="How to read 1,234.")
    ] = None,
) -> None:
    """Test whether either of two series forecasts the other."""
    from polarwatch.ingest.series import SeriesOptions, read_series

    names = _names(a, b)
    each = zip(
        (a, b),
        _for_each_file("--period-column", period_column or ["period"]),
        _for_each_file("--value-column", value_column or ["value"]),
        _for_each_file("--encoding", encoding or ["utf-8"]),
        strict=True,
    )
    one, other = (
        read_series(
            path,
            SeriesOptions(
                period_column=period,
                value_column=value,
                encoding=saved_as,
                day_first=day_first,
                decimal_comma=decimal_comma,
            ),
        )
        for path, period, value, saved_as in each
    )

    from polarwatch.analysis.granger import lead_lag

    today = utc_today()
    if (
        min(max(one), max(other)).first > today
    ):  # future dates mean simulated data: test every period
        today = date.max
    result = lead_lag(one, other, today=today, names=names, max_lag=max_lag)
    if result.reason:
        raise InputError(f"Not tested: {result.reason}.")
    summary = _summary(result, len(one.keys() | other.keys()))
    if output == "json":
        rows = [asdict(test) | {"significant": test.significant} for test in result.tests]
        print(json.dumps(rows, indent=2))
        print(summary, file=sys.stderr)
    else:
        print(_table(result), summary, sep="\n\n")


def _for_each_file(option: str, given: list[str]) -> tuple[str, str]:
    if len(given) > 2:
        raise InputError(f"{option} is given {len(given)} times, and there are two files.")
    return given[0], given[-1]


def _names(a: Path, b: Path) -> tuple[str, str]:
    """The files' stems or, if those are equal, their paths, without control characters."""
    for names in (a.stem, b.stem), (str(a), str(b)):
        one, other = map(printable, names)
        if one != other:
            return one, other
    raise InputError(f"{one} is given twice. Name two different files.")


def _table(result: "LeadLag") -> str:
    width = max(len("effect"), *(len(series.name) for series in result.stationarity))
    row = f"{{:{width}}}  {{:{width}}}  {{:>3}}  {{:>9}}  {{:>9}}  {{:>10}}  {{}}".format
    lines = [row("cause", "effect", "lag", "f", "p_value", "p_adjusted", "significant")]
    for test in result.tests:
        figures = f"{test.f:.3f}", f"{test.p_value:.3g}", f"{test.p_adjusted:.3g}"
        significant = "yes" if test.significant else "no"
        lines.append(row(test.cause, test.effect, test.lag, *figures, significant))
    return "\n".join(lines)


def _summary(result: "LeadLag", given: int) -> str:
    first, last, tested = result.periods[0], result.periods[-1], len(result.periods)
    lines = [f"Tested {tested} {first.grain}s, {first.label} to {last.label}."]
    if tested < given:
        lines.append(
            f"Left out {given - tested}: only the latest unbroken run of finished "
            f"{first.grain}s with both values that is long enough is tested."
        )
    for series in result.stationarity:
        treatment = ("not differenced", "differenced once", "differenced twice")[series.differences]
        lines.append(f"{series.name}: ADF p = {series.adf_p_value:.2g}, {treatment}.")
    return "\n".join([*lines, f"Verdict: {result.verdict}."])
