"""The default encoder against plain transformers, on the same snippets in the same run.

Usage: encoder.py CORPUS.jsonl.gz [SNIPPETS]
"""

import gzip
import random
import sys
import time

import numpy as np
import torch
from transformers import AutoTokenizer

from polarwatch.inference.bert import pretrained_bert
from polarwatch.inference.encoder import accuracy_fault, load_encoder
from polarwatch.inference.hub import BERT
from polarwatch.ingest.matching import Matcher
from polarwatch.records import Record
from polarwatch.study import load_study

ROUNDS, TARGET = 3, 2.2


def baseline(passages):
    """fp32, in batches of 32 in arrival order."""
    vectors = []
    for start in range(0, len(passages), 32):
        batch = passages[start : start + 32]
        tokens = tokenizer([one.text for one in batch], padding=True, return_tensors="pt")
        with torch.inference_mode():
            states = bert(**tokens).last_hidden_state.numpy()
        for row, one in enumerate(batch):
            first, last = (tokens.char_to_token(row, at) for at in (one.start, one.end - 1))
            vectors.append(states[row, first : last + 1].mean(axis=0))
    return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)


matcher = Matcher(load_study(keywords=["climate change"]), raw=True)
with gzip.open(sys.argv[1]) as corpus:
    firsts = [found[0] for line in corpus if (found := matcher.mentions(Record.decode(line)))]
mentions = random.Random(0).sample(firsts, int(sys.argv[2]) if sys.argv[2:] else 768)
passages = [mention.passage for mention in mentions]
bert, tokenizer = (
    pretrained_bert(),
    AutoTokenizer.from_pretrained(BERT.name, revision=BERT.revision),
)
encoder = load_encoder()

embedders = {"baseline": baseline, str(encoder.backend): encoder.embed}
seconds, vectors = dict.fromkeys(embedders, 0.0), {name: [] for name in embedders}
for embed in embedders.values():
    embed(passages[:32])
for part in np.array_split(passages, ROUNDS):  # in turns, so that noise falls on both
    for name, embed in embedders.items():
        start = time.perf_counter()
        vectors[name].append(embed(list(part)))
        seconds[name] += time.perf_counter() - start

exact, found = (np.concatenate(parts) for parts in vectors.values())
fault = accuracy_fault(found, exact, np.array([m.series.side == "cnn" for m in mentions]))
ratio = seconds["baseline"] / seconds[encoder.backend]
for name, spent in seconds.items():
    print(f"{name}: {len(passages) / spent:.1f} snippets a second")
print(f"{ratio:.2f} times the baseline; mean cosine {(found * exact).sum(axis=1).mean():.4f}")
print(f"accuracy gate: {fault or 'passed'}")
sys.exit(bool(fault) or ratio < TARGET)
