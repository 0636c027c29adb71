"""The side classifier and its words on real captions, beside TF-IDF on the same split.

python benchmarks/attribution.py tv_climate_snippets.jsonl.gz --year 2019 --by-week
"""

import argparse
import gzip
from dataclasses import replace
from random import Random

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from polarwatch.inference.attribution.effort import Budget, Effort, chosen_effort
from polarwatch.inference.attribution.evaluation import evaluate
from polarwatch.inference.attribution.examples import example, split_by_unit
from polarwatch.inference.attribution.sides import explain_sides
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.repeats import without_repeats
from polarwatch.jobs.words import log_odds
from polarwatch.records import Record
from polarwatch.storage.words import SampledPassage
from polarwatch.study import load_study

STUDY = load_study()
SIDES = list(STUDY.sides_in("broadcast"))
KEYWORDS = STUDY.topics["climate change"]
PLANTED_SHARE = 0.3


def read(path, year, most):
    """Each side's passages, sampled as the job samples them from the database."""
    matcher = Matcher(STUDY)
    with gzip.open(path) as lines:
        records = [one for one in map(Record.decode, lines) if year in (None, one.time.year)]
    found = (m for one in records for m in matcher.mentions(one) if m.series.keyword in KEYWORDS)
    mentions = sorted(without_repeats(found), key=lambda m: (m.fingerprint, m.record.time))
    for side in SIDES:
        distinct, by_record = {}, {}
        for mention in mentions:
            if mention.series.side == side:
                distinct.setdefault(mention.fingerprint, mention)
        for mention in list(distinct.values())[:most]:
            by_record.setdefault(mention.record.key, mention)
        yield [
            SampledPassage(m.record.time.date(), m.record.unit, m.passage)
            for m in by_record.values()
        ]


def shuffled(a, b, random):
    """Whole units dealt out between the sides at random."""
    on_a = {unit: random.random() < 0.5 for unit in sorted({said.unit for said in a + b})}
    return [[said for said in a + b if on_a[said.unit] == side] for side in (True, False)]


def planted(talk, word, random):
    def plant(said):
        text, end = said.passage.text, said.passage.end
        place = random.choice([n for n in range(end, len(text)) if text[n] == " "] + [len(text)])
        passage = replace(said.passage, text=f"{text[:place]} {word}{text[place:]}")
        return replace(said, passage=passage)

    return [plant(said) if random.random() < PLANTED_SHARE else said for said in talk]


def tf_idf(a, b):
    texts = {
        example(on_side_a, unit, passage): passage.text
        for on_side_a, talk in ((True, a), (False, b))
        for unit, passage in talk
    }
    split = split_by_unit(list(texts))
    model = make_pipeline(
        TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=2, class_weight="balanced")
    )
    model.fit([texts[one] for one in split.train], [one.on_side_a for one in split.train])
    return evaluate(split.test, model.decision_function([texts[one] for one in split.test]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snippets")
    parser.add_argument("--year", type=int)
    parser.add_argument("--by-week", action="store_true", help="hold out weeks, not show-days")
    parser.add_argument("--shuffle", action="store_true", help="deal units to the sides at random")
    parser.add_argument("--plant", metavar="WORD", help="add it to some of the first side's talk")
    for name in Effort.model_fields:
        parser.add_argument(f"--{name}", type=float)
    options = parser.parse_args()
    effort = chosen_effort(**{name: getattr(options, name) for name in Effort.model_fields})
    a, b = read(options.snippets, options.year, effort.sample // 2)
    if options.shuffle:
        a, b = shuffled(a, b, Random(0))
    if options.plant:
        a = planted(a, options.plant, Random(0))
    talk = [
        [(f"{said.day:%G-%V}" if options.by_week else said.unit, said.passage) for said in side]
        for side in (a, b)
    ]
    print(f"{len(a)} and {len(b)} passages; {effort}")
    print("TF-IDF:", tf_idf(*talk), flush=True)
    budget = Budget(effort.cpu_seconds)
    result = explain_sides(*talk, keywords=KEYWORDS, effort=effort, budget=budget)
    print("BERT:  ", result.evaluation)
    print(
        f"{budget.spent / 60:.1f} core-minutes; trained on {result.n_train}, tested on "
        f"{result.n_test}, {result.epochs_kept} epochs of fine-tuning kept"
    )
    if not (ranking := result.ranking):
        print(f"No words: {result.reason}")
        return
    print(f"{ranking.passages} attributed; worst error of completeness {ranking.worst_error:.1%}")
    lists = {"gradients": (ranking.words_a, ranking.words_b), "log-odds": log_odds(a, b, KEYWORDS)}
    for method, both in lists.items():
        for side, words in zip(SIDES, both, strict=True):
            print(f"{side}, {method}:", ", ".join(f"{word} {score:.2f}" for word, score in words))


if __name__ == "__main__":
    main()
