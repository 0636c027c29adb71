"""Which medium leads another, and the words that tell the sides apart."""

from dataclasses import dataclass
from typing import Any

from polarwatch.report.sharing import shown_rows
from polarwatch.storage.database import Connection
from polarwatch.storage.leads import VERDICT_MEASURES
from polarwatch.storage.page import keyword_comparisons
from polarwatch.storage.views import select
from polarwatch.storage.words import read_words
from polarwatch.study import Study
from polarwatch.subjects import Subject


@dataclass(frozen=True)
class Words:
    classifier: Any  # a row of `polarwatch.word_classifiers`
    ranked: list[Any]

    def of(self, side: str, method: str = "integrated_gradients") -> list[Any]:
        return [word for word in self.ranked if (word.side, word.method) == (side, method)]


@dataclass(frozen=True)
class Comparison:
    row: Any  # of `polarwatch.lead_lag`
    lags: dict[int, dict[str, Any]]  # by lag, then by the medium that would move first


@dataclass(frozen=True)
class Leads:
    comparisons: list[Comparison]  # of the subject's keyword
    words: list[Words]  # behind that keyword's leads


def read_topic_words(
    db: Connection, study: Study, subject: Subject, *, quotes: bool
) -> list[Words]:
    topics = [topic for topic, keywords in study.topics.items() if subject.keyword in keywords]
    a, b = subject.sides
    classifiers = select(
        db,
        "word_classifiers",
        topic=topics,
        lag=None,
        medium=subject.medium,
        side_a=a,
        side_b=b,
        order="topic",
    )
    return _word_lists(db, classifiers, quotes)


def read_significant_leads(db: Connection) -> list[Any]:
    """In divergence or attention, for every keyword."""
    measures = list(VERDICT_MEASURES)
    return select(db, "lag_tests", named=True, measure=measures, order="p_adjusted id cause")


def read_leads(db: Connection, keyword: str, *, quotes: bool) -> Leads:
    comparisons = {row.id: Comparison(row, {}) for row in keyword_comparisons(db, keyword)}
    for test in select(db, "lag_tests", keyword=keyword, order="lag"):
        comparisons[test.id].lags.setdefault(test.lag, {})[test.cause] = test
    classifiers = select(
        db, "word_classifiers", keyword=keyword, order="grain lag -leads medium side_a side_b"
    )
    return Leads(list(comparisons.values()), _word_lists(db, classifiers, quotes))


def _word_lists(db: Connection, classifiers: list[Any], quotes: bool) -> list[Words]:
    return [Words(one, shown_rows(read_words(db, one.id), quotes=quotes)) for one in classifiers]
