"""How fast the default backend scores regard against eager fp32, and how closely it agrees.

python benchmarks/regard.py RECORDS.jsonl.gz [--records 200] [--rounds 3]

Both backends get the same records in the same batches, in turns. Exits 1 below twice the speed.
"""

import argparse
import gzip
import json
import random
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from polarwatch.inference.regard.decoding import AXES
from polarwatch.inference.regard.scorer import load_scorer

LEAST_SPEED_UP = 2
CLOSE = 0.05


def sample(path, count):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line)["text"] for line in random.Random(0).sample(list(lines), count)]


def scores(found):
    return np.array([[getattr(span, axis) for axis in AXES] for spans in found for span in spans])


def places(found):
    return {(i, span.start, span.end, span.kind) for i, spans in enumerate(found) for span in spans}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    texts = sample(arguments.path, arguments.records)
    reference, default = scorers = load_scorer("torch"), load_scorer()

    for scorer in scorers:
        scorer.score(texts[:20])
    rates, found = ([], []), [None, None]
    for _ in range(arguments.rounds):
        for index, scorer in enumerate(scorers):
            started = time.perf_counter()
            found[index] = scorer.score(texts)
            rates[index].append(len(texts) / (time.perf_counter() - started))
    for scorer, own in zip(scorers, rates, strict=True):
        print(f"{scorer.identity}: {statistics.median(own):.1f} records/s")
    speed_up = statistics.median(fast / slow for slow, fast in zip(*rates, strict=True))
    print(f"Speed: {speed_up:.2f} times {reference.identity}")

    expected = places(found[0])
    print(f"Spans: {len(expected & places(found[1])) / len(expected):.1%} of {len(expected)} alike")
    bounds = [[(span.start, span.end) for span in spans] for spans in found[0]]
    errors = np.abs(scores(found[0]) - scores(default.score(texts, bounds)))
    close = (errors.max(axis=1) <= CLOSE).mean()
    print(
        f"Scores: all three within {CLOSE} on {close:.1%} of spans, mean error {errors.mean():.3f}"
    )
    sys.exit(0 if speed_up >= LEAST_SPEED_UP else 1)


if __name__ == "__main__":
    main()
