"""How well the classifier does on units that it has never seen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.stats import mannwhitneyu
from sklearn import metrics

from polarwatch.inference.attribution.examples import Example

ALPHA = 0.01  # a study has a dozen classifiers or more, and none should pass by chance


@dataclass(frozen=True)
class Evaluation:
    """Precision, recall and F1 are means over the two sides."""

    accuracy: float
    balanced_accuracy: float
    precision: float
    recall: float
    f1: float
    p_value: float  # one-sided Mann-Whitney test on each unit's mean log-odds

    @property
    def beats_chance(self) -> bool:
        return self.p_value < ALPHA and self.balanced_accuracy > 0.5


def evaluate(examples: Sequence[Example], log_odds: Sequence[float]) -> Evaluation:
    """The test against chance takes one value from each unit, however much the unit said."""
    truth, guesses = [one.on_side_a for one in examples], [value > 0 for value in log_odds]
    by_unit = defaultdict(list)
    for one, value in zip(examples, log_odds, strict=True):
        by_unit[one.on_side_a, one.unit].append(value)
    a, b = ([fmean(v) for (on_a, _), v in by_unit.items() if on_a == side] for side in (1, 0))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, guesses, average="macro", zero_division=0
    )
    return Evaluation(
        accuracy=float(metrics.accuracy_score(truth, guesses)),
        balanced_accuracy=float(metrics.balanced_accuracy_score(truth, guesses)),
        precision=float(precision),
        recall=float(recall),
        f1=float(f1),
        p_value=float(mannwhitneyu(a, b, alternative="greater").pvalue),
    )
