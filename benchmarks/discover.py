"""What `discover` finds in each month, what it finds by chance, and what it costs.

python benchmarks/discover.py CONGRESS_ALL_2020 lists [--months 2020-06 2020-04 ...]
python benchmarks/discover.py CONGRESS_ALL_2020 shuffles [--runs 100]
python benchmarks/discover.py CONGRESS_ALL_2020 speed [--sample 2000]

`shuffles` and `speed` take the first of the months. Each exits 1 if it misses its target.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import chain, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from polarwatch.analysis.discovery import favoured_terms, ranked_terms
from polarwatch.analysis.sample import SAMPLE_TEXTS, keep_for_samples
from polarwatch.analysis.terms import Terms, Usage, find_terms
from polarwatch.analysis.vocabulary import measure_terms
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.offline.contents import read_contents
from polarwatch.offline.corpus import FileCorpus
from polarwatch.offline.models import Models
from polarwatch.periods import chosen_dates
from polarwatch.records import Passage, Record
from polarwatch.study import load_study

SIDES = "democrat", "republican"
TOP, MIN_CONTESTED = 20, 15
MAX_CHANCE_FINDS = 0.1
MAX_RATIO, MAX_GIB = 1.5, 3
LABELS = Path(__file__).with_name("discover_labels.json")  # model-labelled


def read_corpus(options, months):
    study = load_study(sides=SIDES)
    match, keep = Matcher(study).match, keep_for_samples(months, options.sample)
    records = (x for x in read_files([options.corpus], ReadOptions()) if isinstance(x, Record))
    return FileCorpus(read_contents(((x, match(x)) for x in records), keep), study, Models())


def lists(options, months):
    corpus, labels, is_met = read_corpus(options, months), json.loads(LABELS.read_text()), True
    for name, month in zip(options.months, months, strict=True):
        terms = ranked_terms(corpus, month, options.sample)
        top, contested = [one.term for one in terms[:TOP]], labels.get(name, [])
        found = [term for term in top if term in contested]
        print(f"{name}: {len(terms)} terms, {sum(x.significant for x in terms)} significant")
        print(f"  {len(found)} contested: {', '.join(found)}")
        print(f"  others: {', '.join(term for term in top if term not in contested)}", flush=True)
        is_met &= len(found) >= MIN_CONTESTED
    return is_met


def shuffles(options, months):
    """The sample's terms are found and embedded once. Then its accounts are dealt out anew."""
    corpus = read_corpus(options, months[:1])
    sample = corpus.sample("social", months[0], options.sample)
    terms, by_text = find_terms(sample), {}
    for _, passage in (use for uses in terms.uses.values() for its in uses.values() for use in its):
        by_text.setdefault(passage.text, []).append(passage)
    groups = [by_text[text] for text in sorted(by_text, key=len)]
    vectors = dict(zip(chain(*groups), chain(*corpus.models.embed_texts(groups)), strict=True))

    def embed(groups):
        return [[vectors[passage] for passage in group] for group in groups]

    accounts, finds = [(side, unit) for side in SIDES for unit in terms.words[side]], []
    numbers = {account: number for number, account in enumerate(accounts)}
    for run in range(options.runs):
        parties = Random(run).sample([side for side, _ in accounts], len(accounts))
        dealt = Terms({x: {side: [] for side in SIDES} for x in terms.uses}, defaultdict(Counter))
        for number, (side, unit) in enumerate(accounts):
            dealt.words[parties[number]][number] = terms.words[side][unit]
        for term, side in product(terms.uses, SIDES):
            for unit, passage in terms.uses[term][side]:
                number = numbers[side, unit]
                dealt.uses[term][parties[number]].append(Usage(number, passage))
        divided = [one.term for one in measure_terms(sample, dealt, embed) if one.significant]
        favoured = [one.term for one in favoured_terms(dealt, SIDES)]
        print(run, divided, favoured, flush=True)
        finds.append((bool(divided), bool(favoured), bool(divided or favoured)))
    divided, favoured, either = map(sum, zip(*finds, strict=True))
    print(f"Of {options.runs} runs, {divided} found a divided term and {favoured} a favoured one")
    return either <= MAX_CHANCE_FINDS * options.runs


def one_keyword(options, months):
    """The baseline of `speed`: read the file, and embed one word of each text in the sample."""
    corpus = read_corpus(options, months[:1])
    texts = corpus.sample("social", months[0], options.sample).texts
    own = sorted((one.text for its in texts.values() for one in its if one.text), key=len)
    list(corpus.models.embed_each([Passage(text, 0, len(text.split()[0])) for text in own]))
    return True


def measure(*arguments):
    """The seconds, the processor seconds and the peak memory in GiB of one whole command."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def speed(options, _):
    month, sample = options.months[0], ["--sample", str(options.sample)]
    baseline = measure(__file__, options.corpus, "one_keyword", "--months", month, *sample)
    own = measure(
        *("-m", "polarwatch", "discover", options.corpus, "--sides", ",".join(SIDES)),
        *("--since", month, "--until", month, "--format", "json", *sample),
    )
    for name, (seconds, processor, memory) in ("one keyword", baseline), ("discover", own):
        print(f"{name}: {seconds:.0f} s, {processor:.0f} s of processor time, {memory:.2f} GiB")
    print(f"Ratio {own[0] / baseline[0]:.2f}, and {own[1] / baseline[1]:.2f} in processor time")
    return own[0] <= MAX_RATIO * baseline[0] and own[2] < MAX_GIB


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lists, shuffles, speed, one_keyword)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--months", nargs="+", default=["2020-06", "2020-04", "2020-05", "2020-07"])
    parser.add_argument("--sample", type=int, default=SAMPLE_TEXTS)
    parser.add_argument("--runs", type=int, default=100)
    chosen = parser.parse_args()
    months = [chosen_dates(one, one) for one in chosen.months]
    with TemporaryDirectory() as os.environ["POLARWATCH_HOME"]:  # for an empty cache
        sys.exit(not parts[chosen.part](chosen, months))
