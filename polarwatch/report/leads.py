"""Who leads, and the words that tell the sides apart."""

from dataclasses import dataclass
from typing import Any

from polarwatch.report.sharing import shown_rows
from polarwatch.report.subjects import Subject
from polarwatch.storage.database import Connection
from polarwatch.storage.words import read_words
from polarwatch.study import Study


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
    found: list[Any]  # every significant lead in divergence, whatever its keyword
    comparisons: list[Comparison]  # of the subject's keyword
    words: list[Words]  # behind that keyword's leads


def read_topic_words(
    db: Connection, study: Study, subject: Subject, *, quotes: bool
) -> list[Words]:
    topics = [topic for topic, keywords in study.topics.items() if subject.keyword in keywords]
    classifiers = db.execute(
        "SELECT * FROM polarwatch.word_classifiers WHERE lag IS NULL AND topic = ANY (%s) "
        "AND (medium, side_a, side_b) = (%s, %s, %s) ORDER BY topic",
        [topics, subject.medium, *subject.sides],
    )
    return [Words(one, shown_rows(read_words(db, one.id), quotes=quotes)) for one in classifiers]


def read_leads(db: Connection, keyword: str, *, quotes: bool) -> Leads:
    rows = db.execute(
        "SELECT * FROM polarwatch.lead_lag WHERE keyword = %s ORDER BY medium_a, medium_b, "
        "side_a, side_b, sides_in_medium_b, array_position('{month, week, day}', grain), measure",
        [keyword],
    )
    comparisons = {row.id: Comparison(row, {}) for row in rows}
    tests = "SELECT * FROM polarwatch.lag_tests WHERE"
    for test in db.execute(f"{tests} keyword = %s ORDER BY lag", [keyword]):
        comparisons[test.id].lags.setdefault(test.lag, {})[test.cause] = test
    classifiers = db.execute(
        "SELECT * FROM polarwatch.word_classifiers WHERE keyword = %s "
        "ORDER BY grain, lag, leads DESC, medium, side_a, side_b",
        [keyword],
    )
    found = db.execute(f"{tests} named AND measure = 'divergence' ORDER BY p_adjusted, id, cause")
    return Leads(
        found.fetchall(),
        list(comparisons.values()),
        [Words(one, shown_rows(read_words(db, one.id), quotes=quotes)) for one in classifiers],
    )
