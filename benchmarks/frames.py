"""Whether a keyword's frames depend on the seed, and whether the mix share tells two changes apart.

python benchmarks/frames.py congress_all_2020.jsonl.gz

Both changes are planted in the real vectors, after the mentions are dealt to two sides at random.
Exits 1 if a figure misses its bound.
"""

import argparse
import os
import sys
from dataclasses import replace

import numpy as np

from polarwatch.analysis.corpus import vectors_of
from polarwatch.analysis.frames import Frames
from polarwatch.api.inputs import open_corpus
from polarwatch.offline.models import Models
from polarwatch.periods import ALWAYS
from polarwatch.study import load_study

SEEDS = 5
MOST_RANGE = 0.03  # of a share, over the seeds
SHIFT = 0.2  # in length, which is a divergence of about 0.02

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--keyword", default="police")
parser.add_argument("--sides", default="democrat,republican")
parser.add_argument("--phrase", action="append", help="of a frame to follow over the seeds")
options = parser.parse_args()
keyword, sides = options.keyword, options.sides.split(",")

os.environ["POLARWATCH_ANALYSIS_CACHE_MB"] = "0"  # leave the user's cache alone
study = load_study(keywords=keyword, sides=sides)
with open_corpus(options.corpus, study, None, Models(), lambda *_: False) as corpus:
    uses = corpus.uses(keyword, next(iter(corpus.spans(ALWAYS))), ALWAYS, None)
by_side = [[use for use in uses if use.quote.side == side] for side in sides]
fits, misses = [Frames.find(keyword, uses, seed) for seed in range(SEEDS)], []
print(f"Frames on {SEEDS} seeds: {[len(frames) for frames in fits]}")
for phrase in options.phrase or ["brutality", "defund"]:
    places = [next(at for at, x in enumerate(its.labels) if phrase in x) for its in fits]
    for side, own in zip(sides, by_side, strict=True):
        shares = [frames.samples(own)[at].mean for frames, at in zip(fits, places, strict=True)]
        print(f"{phrase}, {side}: {min(shares):.1%} to {max(shares):.1%}")
        misses += [f"{phrase} for {side}"] * (max(shares) - min(shares) > MOST_RANGE)


def mix_share(on_a, vectors):
    """The frames are found anew, as they would be in data that had the change."""
    dealt = [
        replace(use, quote=replace(use.quote, side=side), vector=vector)
        for use, side, vector in zip(uses, np.where(on_a, "a", "b").tolist(), vectors, strict=True)
    ]
    a, b = ([use for use in dealt if use.quote.side == side] for side in "ab")
    return Frames.find(keyword, dealt).mix_share(a, b)


random, vectors, frames = np.random.default_rng(0), vectors_of(uses), fits[0].of(uses)
mixed, shifted = [], []
for frame in range(min(SEEDS, len(fits[0]))):
    favoured = random.permutation(len(fits[0]))[frames] % 2 == 0
    mixed.append(mix_share(random.random(len(uses)) < np.where(favoured, 0.75, 0.25), vectors))
    on_a = random.random(len(uses)) < 0.5
    one, other = random.choice(vectors[frames == frame], 2, replace=False)
    moved = vectors + on_a[:, None] * SHIFT * (one - other) / np.linalg.norm(one - other)
    shifted.append(mix_share(on_a, moved / np.linalg.norm(moved, axis=1, keepdims=True)))
print("Mix share of a change of mix (over 0.8):", *(f"{x:.2f}" for x in mixed))
print("Mix share of a shift within frames (under 0.2):", *(f"{x:.2f}" for x in shifted))
misses += ["a change of mix"] * (min(mixed) <= 0.8) + ["a shift"] * (max(shifted) >= 0.2)
sys.exit(f"Missed: {'; '.join(misses)}" if misses else 0)
