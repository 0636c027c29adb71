"""The whole report on some files, as one page that needs no server and no scripts."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from polarwatch.analysis.regard import MIN_OCCURRENCES, Tables, analyses
from polarwatch.analysis.regard_spans import Spans, mention_row, span_row
from polarwatch.analysis.summary import summary
from polarwatch.analysis.verdicts import verdicts
from polarwatch.offline.corpus import FileCorpus
from polarwatch.periods import Period
from polarwatch.report.drawing import figure_bytes
from polarwatch.report.explanation import explain_all
from polarwatch.report.explanation_text import Section, excerpt, heading, sections
from polarwatch.report.figures import scores_chart
from polarwatch.report.numbers import fixed, p, percent, signed
from polarwatch.report.sharing import is_shareable
from polarwatch.report.templating import render_template
from polarwatch.results import Score
from polarwatch.subjects import Subject
from polarwatch.wording import count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 10  # pairs of a side, and patterns


def render_analysis(
    corpus: FileCorpus, scores: Sequence[Score], dates: Period, sample: int | None
) -> str:
    """`scores` are the rows that `analyze` prints. The most divided keyword comes first."""
    study, chapters = corpus.study, []
    found = list(explain_all(corpus, dates, sample))
    judged = zip(found, verdicts([one.score for one in found]), strict=True)
    for one, verdict in sorted(judged, key=lambda pair: -(pair[0].score.low or -1)):
        subject = Subject.of(one.score)
        own = [score for score in scores if Subject.of(score) == subject]
        figures = [one.plot()] if one.frames else []
        if sum(score.low is not None for score in own) > 1:
            figures.append(scores_chart(own, study.synthetic).figure)
        *analysis, last = sections(one)
        more = [*_regard(_regard_tables(corpus, subject, dates, sample), subject), _by_period(own)]
        chapters.append({
            "heading": heading(one),
            "summary": summary(one, is_apart=verdict.label == "apart"),
            "sides": subject.sides,
            "figures": list(map(_address, figures)),
            "sections": [*analysis, *more, last] if last.quotes else [*analysis, last, *more],
        })  # fmt: skip
    models = [corpus.models.encoder.identity] if scores else []
    models += [corpus.models.scorer.identity] if scores and corpus.scores_regard else []
    return render_template(
        "analysis.html",
        chapters=chapters,
        unmentioned=sorted(study.watched.keys() - {one.score.keyword for one in found}),
        synthetic=study.synthetic,
        written=datetime.now(UTC),
        made_with=[f"polarwatch {version('polarwatch')}", *models],
        excerpt=excerpt,
    )


def _address(figure: "Figure") -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figure_bytes(figure, "svg")).decode()


def _by_period(scores: Sequence[Score]) -> Section:
    rows = [
        [x.period, f"{count(x.n_a)} and {count(x.n_b)}", f"{x.units_a} and {x.units_b}",
         fixed(x.divergence), fixed(x.low), fixed(x.high), p(found.p_adjusted), found.label]
        for x, found in zip(scores, verdicts(scores), strict=True)
    ]  # fmt: skip
    header = ["period", "mentions", "units", "divergence", "low", "high", "adjusted p", "verdict"]
    return Section("By period", table=[header, *rows])


def _regard_tables(
    corpus: FileCorpus, subject: Subject, dates: Period, sample: int | None
) -> Tables:
    """From every span of each record that has a counted mention, as in the regard job."""
    if not corpus.scores_regard:
        return {}
    scored = corpus.regard(subject.keyword, subject.medium, dates, sample)
    by_record = defaultdict(list)
    for one in scored:
        by_record[one.mention.record.key].append(one)
    members, units, rows = defaultdict(list), dict[str, int](), []
    for number, own in enumerate(by_record.values()):
        one = own[0]
        members[one.mention.series.side].append(number)
        spans = [mention_row(subject.keyword, x.keyword.oppose_advocate) for x in own]
        spans += [span_row(*pair) for pair in one.in_record]
        rows.append((units.setdefault(one.mention.record.unit, len(units)), spans))
    spellings = {x: name for name, its in corpus.study.watched.items() for x in its.spellings}
    return analyses(Spans.gather(rows, spellings), {side: members[side] for side in subject.sides})


def _regard(tables: Tables, subject: Subject) -> Iterator[Section]:
    """Handles are left out, as one may be a private person's."""

    def section(title: str, sentence: str, header: list[str], rows: list[Any]) -> Section:
        return Section(
            title,
            [sentence if rows else "There is too little data."],
            [header, *rows] if rows else [],
        )

    if not tables:
        return
    yield section(
        "Targets on which the sides differ most",
        f"Each side's median regard for whatever both name {MIN_OCCURRENCES} times or more.",
        ["target", *subject.sides, "adjusted p"],
        [
            [x["target"], signed(x["median_a"]), signed(x["median_b"]), p(x["p_adjusted"])]
            for x in tables["targets"]
            if is_shareable(x)
        ],
    )
    yield section(
        "Who harms or helps whom, as each side tells it",
        "The pairs most often found in one passage. They are matched by distance, not by grammar.",
        ["side", "who", "does", "to whom", "records"],
        [
            [x["side"], x["actor"], x["relation"], x["recipient"], count(x["records"])]
            for x in tables["pairs"]
            if x["rank"] <= SHOWN and is_shareable(x)
        ],
    )
    tested = [x for x in tables["patterns"] if x["p_adjusted"] is not None]
    yield section(
        "Patterns of regard, the clearest difference first",
        "The share of the people and topics named that get each label.",
        ["pattern", *subject.sides, "adjusted p"],
        [
            [
                x["pattern"],
                percent(x["hits_a"] / x["spans_a"]),
                percent(x["hits_b"] / x["spans_b"]),
                p(x["p_adjusted"]),
            ]
            for x in sorted(tested, key=lambda x: x["p_value"])[:SHOWN]
        ],
    )
