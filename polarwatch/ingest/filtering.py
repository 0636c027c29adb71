"""Recognizing a file that was collected by searching for words. It gives no true word count."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from polarwatch.ingest.cleaning import plain_text
from polarwatch.lexicon import FUNCTION_WORDS
from polarwatch.records import Record, Rejected

SAMPLE, MIN_TEXTS = 2000, 60
MAX_SEARCH_WORDS = 20
TEXTS_PER_WORD = 30  # in a smaller sample, a few words would cover every text by chance
MIN_COVER = 0.95  # the share of texts that the search words must be in
# Long or formulaic texts are covered about as well by the next commonest words, given a few more.
MAX_NEXT_COVER, MORE_WORDS = 0.9, 3

_WORD = re.compile(r"(?<![\w@'’])[^\W\d_]{3,}")


def mark_filtered(items: Iterable[Record | Rejected]) -> Iterator[Record | Rejected]:
    """The items of one file, with every record marked as `filtered` if the first ones look so."""
    items, sample = iter(items), list[Record | Rejected]()

    def marked(item: Record | Rejected) -> Record | Rejected:
        if is_filtered and isinstance(item, Record):
            return item.model_copy(update={"filtered": True})
        return item

    try:
        sample.extend(islice(items, SAMPLE))
    finally:  # a file that is cut off still gives the records before the cut
        is_filtered = looks_filtered({plain_text(x) for x in sample if isinstance(x, Record)})
        yield from map(marked, sample)
    yield from map(marked, items)


def looks_filtered(texts: set[str]) -> bool:
    """Whether nearly every text has one of a few words, where other common words fall short."""
    if len(texts) < MIN_TEXTS:
        return False
    split = [[w for w in _WORD.findall(x.lower()) if w not in FUNCTION_WORDS] for x in texts]
    bags = list(map(set, split))
    chosen, cover = _greedy_cover(bags, min(MAX_SEARCH_WORDS, len(bags) // TEXTS_PER_WORD))
    if cover < MIN_COVER:
        return False
    others = [  # a search word's neighbour may belong to the same phrase
        {word for at, word in enumerate(words) if chosen.isdisjoint(words[max(at - 1, 0) : at + 2])}
        for words in split
    ]
    return _greedy_cover(others, len(chosen) + MORE_WORDS)[1] <= MAX_NEXT_COVER


def _greedy_cover(bags: list[set[str]], most: int) -> tuple[set[str], float]:
    """Choose the commonest word of the texts that lack one, until `MIN_COVER` or `most` words."""
    chosen, left = set[str](), bags
    while len(chosen) < most and len(left) > (1 - MIN_COVER) * len(bags) and any(left):
        counts = Counter(word for bag in left for word in bag)
        chosen.add(word := max(counts, key=lambda word: (counts[word], word)))
        left = [bag for bag in left if word not in bag]
    return chosen, 1 - len(left) / len(bags)
