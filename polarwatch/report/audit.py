"""An audit's result, as data and as text."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from polarwatch.analysis.audit import Agreement, Corrected
from polarwatch.analysis.regard import RegardGap
from polarwatch.report.explanation_text import Section, sections_as_text
from polarwatch.report.numbers import fixed, percent, signed
from polarwatch.wording import count


@dataclass(frozen=True, repr=False)
class Audit:
    """The regard model against a coder. `print` it, or read its fields."""

    keyword: str
    medium: str
    side_a: str
    side_b: str
    first_day: date
    last_day: date
    model: str
    synthetic: bool
    uncoded: int  # rows of the sheet
    skipped: int  # those of them that come before a coded row, in the order of the draw
    agreement: dict[str, Agreement]  # by side
    uncorrected: RegardGap
    corrected: Corrected

    def to_dict(self) -> dict[str, Any]:
        """As `--format json` has it."""
        return asdict(self) | {"warnings": list(_warnings(self))}

    def __repr__(self) -> str:
        heading = f"“{self.keyword}” in {self.medium}, {self.first_day} to {self.last_day}"
        heading += f"{', synthetic data' * self.synthetic}, scored by {self.model}"
        summary = [*_summary(self), *_warnings(self)]
        return sections_as_text(summary, heading, [_gaps(self), _agreement(self)])


def _with_interval(estimate: float | None, low: float | None, high: float | None) -> str:
    return signed(estimate) + (f" ({signed(low)} to {signed(high)})" if low is not None else "")


def _summary(audit: Audit) -> Iterator[str]:
    gap, error = audit.corrected.gap, audit.corrected.model_error
    by_model, is_clear = audit.uncorrected.gap or 0, gap.low * gap.high > 0
    higher = audit.side_a if gap.estimate > 0 else audit.side_b
    yield (
        f"By the coder's judgement, {higher} regards “{audit.keyword}” more favourably."
        if is_clear
        else f"By the coder's judgement, neither side clearly favours “{audit.keyword}” more."
    )
    yield (
        f"The corrected regard gap is {signed(gap.estimate)} (95% interval {signed(gap.low)} to "
        f"{signed(gap.high)}), where the model alone gives {signed(audit.uncorrected.gap)}."
    )
    if error.low * error.high <= 0:
        yield "That difference could be due to which passages were drawn."
    elif is_clear and gap.estimate * by_model < 0:
        yield "The model's gap has the other sign."
    else:
        verb = "overstates" if abs(by_model) > abs(gap.estimate) else "understates"
        yield f"The model {verb} it, through its errors or its different use of the scale."


def _warnings(audit: Audit) -> Iterator[str]:
    if audit.skipped:
        yield (
            f"The coder passed over {count(audit.skipped, 'row')}. The result takes those to be "
            "like the rest, so it is biased if they were left for being hard or unclear."
        )
    for side, own in audit.agreement.items():
        if (own.correlation or 0) < 0:
            yield f"For {side} the codes run against the model. Check that −1 means opposes."


def _gaps(audit: Audit) -> Section:
    model, by_coder = audit.uncorrected, audit.corrected
    return Section(
        "Regard",
        [f"Means over {model.n_a:,} and {model.n_b:,} mentions, from −1 (opposes) to +1."],
        [
            ["", audit.side_a, audit.side_b, "gap (95% interval)"],
            [
                *("model", signed(model.regard_a), signed(model.regard_b)),
                _with_interval(model.gap, model.low, model.high),
            ],
            [
                *("corrected", signed(by_coder.regard_a), signed(by_coder.regard_b)),
                _with_interval(**vars(by_coder.gap)),
            ],
            ["model less corrected", "", "", _with_interval(**vars(by_coder.model_error))],
        ],
    )


def _agreement(audit: Audit) -> Section:
    names = [
        *("", "passages coded", "same label", "Cohen's kappa", "correlation"),
        *("right sign, coder says for", "right sign, coder says against", "mean error"),
    ]
    columns = [
        [
            *(side, count(x.coded), percent(x.same_label), fixed(x.kappa, 2)),
            fixed(x.correlation, 2),
            f"{percent(x.right_advocating)} of {x.advocating:,}",
            f"{percent(x.right_opposing)} of {x.opposing:,}",
            signed(x.mean_error),
        ]
        for side, x in audit.agreement.items()
    ]
    left = [f"Not coded: {count(audit.uncoded, 'row')}."] if audit.uncoded else []
    return Section("Agreement with the coder", left, list(zip(names, *columns, strict=True)))
