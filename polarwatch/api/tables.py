"""Results as lists that can also become DataFrames and figures."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

from polarwatch.records import Span
from polarwatch.results import Score, Term

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Scores(list[Score]):
    synthetic = False

    def to_frame(self) -> "DataFrame":
        return as_frame(Score, map(asdict, self))

    def plot(self) -> "Figure":
        from polarwatch.report.figures import scores_chart

        return scores_chart(self, self.synthetic).figure


class Terms(list[Term]):
    def to_frame(self) -> "DataFrame":
        return as_frame(Term, map(asdict, self))


class SpanLists(list[list[Span]]):
    """The spans of each text."""

    def to_frame(self) -> "DataFrame":
        """A row for each span. `item` is the place of its text among those given."""
        rows = ({"item": at, **asdict(span)} for at, spans in enumerate(self) for span in spans)
        return as_frame(Span, rows, first=["item"])


def as_frame(kind: type, rows: Iterable[dict[str, Any]], first: Sequence[str] = ()) -> "DataFrame":
    """It has its columns even with no rows, and a missing number is NaN, not None."""
    from pandas import DataFrame

    numbers = {
        name: float for name, hint in get_type_hints(kind).items() if float in get_args(hint)
    }
    columns = [*first, *(field.name for field in fields(kind))]
    return DataFrame(list(rows), columns=columns).astype(numbers)
