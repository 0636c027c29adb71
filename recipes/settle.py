"""The last step of training: a short, gentle pass that evens out names where the stand is unclear.

Usage: python -m recipes.settle WEIGHTS PUBLIC CORPORA OUTPUT
"""

import logging
import sys
from pathlib import Path

from polarwatch.training.datasets import Dataset, written_datasets
from polarwatch.training.fine_tuning import train
from polarwatch.training.labels import written_sentences
from recipes.datasets import passage_dataset, public_datasets

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    weights, public, corpora, output = map(Path, sys.argv[1:])
    names = Dataset("names", list(written_sentences("train", "names")), 35_000, twins=1)
    mix = [names, *written_datasets(), *public_datasets(public), passage_dataset(corpora)]
    train(mix, output, start=weights, minutes=0, steps=130, seed=4, pace=0.2)
