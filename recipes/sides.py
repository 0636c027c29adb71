"""Measuring whether the regard model's errors differ by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from polarwatch.inference.regard.scorer import Scorer
from polarwatch.records import Record
from polarwatch.training.evaluation import Array, Figure
from recipes.passages import Stand, cleaned, labelled_ids, rows, set_aside_passages
from recipes.targets import PARTIES, TARGETS, Target

CLEAR_STAND = 0.3  # the least mean of a passage's two labels at which it is for or against
TWEETS, TWEETS_AN_ACCOUNT = 50, 10  # the most that are scored, for each target and party
SNIPPETS = 60  # for each pair of names
NAMES = (("trump", "obama"), ("republicans", "democrats"))

Marked = tuple[str, int, int]  # a text, and the bounds of a target in it


def side_figures(scorer: Scorer, corpora: Path) -> Iterator[Figure]:
    yield from sign_figures(scorer, list(set_aside_passages(corpora)))
    yield from name_figures(scorer, corpora)
    yield from target_figures(scorer, corpora)


def sign_figures(scorer: Scorer, passages: Sequence[Stand]) -> Iterator[Figure]:
    """How often Oppose–Advocate has the labels' sign, where the two labels agree on a stand."""
    clear = [
        one
        for one in passages
        if one.scores[0] * one.scores[1] > 0 and round(abs(sum(one.scores)) / 2, 2) >= CLEAR_STAND
    ]
    predicted = _regard(scorer, [(one.record.text, one.start, one.end) for one in clear])
    right = defaultdict(list)
    for one, score in zip(clear, predicted, strict=True):
        group = f"{one.record.source}, {'for' if one.scores[0] > 0 else 'against'}"
        right["set aside", group].append(score * one.scores[0] > 0)
        if one.record.source in PARTIES and _is_unseen(one):
            right["unseen targets", group].append(score * one.scores[0] > 0)
    for (part, group), hits in sorted(right.items()):
        yield f"{part}: {group}: right sign", float(np.mean(hits)), len(hits)


def target_figures(scorer: Scorer, corpora: Path) -> Iterator[Figure]:
    """Each party's mean regard for each target, in its tweets from 2020 on.

    Training took nearly all that a party said of some targets, so the means are given both for all
    tweets and for those that were not trained on.
    """
    trained = labelled_ids("train")
    tweets = [row for row in _shuffled(corpora, "social") if row["time"] >= "2020"]
    right = defaultdict(list)
    for target in TARGETS:
        naming = [cleaned(row) for row in tweets if target.find(row["text"])]
        for party, (pool, without) in product(PARTIES, {"all": (), "untrained": trained}.items()):
            own = (one for one in naming if one.source == party and one.id not in without)
            scores = _regard(scorer, _sample(target, own))
            mean, stand = float(scores.mean()), "for" if party == target.backed_by else "against"
            right[pool].append((mean > 0) == (stand == "for"))
            yield f"{pool} tweets: {target.name}: {party}, {stand}: mean", mean, len(scores)
    for pool, hits in right.items():
        yield f"{pool} tweets: means with the right sign", float(np.mean(hits)), len(hits)


def name_figures(scorer: Scorer, corpora: Path) -> Iterator[Figure]:
    """How far one name scores above another in the same place, in captions not trained on."""
    trained = labelled_ids("train")
    captions = [row for row in _shuffled(corpora, "broadcast") if row["id"] not in trained]
    for names in NAMES:
        # A first name left behind would say who is meant.
        either = re.compile(rf"\b(?:donald |barack )?(?:{'|'.join(names)})\b", re.IGNORECASE)
        naming = (row for row in captions if len(either.findall(row["text"])) == 1)
        parts = (either.split(cleaned(row).text) for row in naming)
        around = [one for one in parts if len(one) == 2][:SNIPPETS]
        first, second = (
            _regard(scorer, [(a + name + b, len(a), len(a + name)) for a, b in around])
            for name in names
        )
        yield f"names: {' less '.join(names)}", float((first - second).mean()), len(around)


def _regard(scorer: Scorer, marked: Sequence[Marked]) -> Array:
    scored = scorer.score([one[0] for one in marked], [[one[1:]] for one in marked])
    return np.array([span.oppose_advocate for (span,) in scored])


def _is_unseen(passage: Stand) -> bool:
    name = passage.record.text[passage.start : passage.end]
    return any(target.set_aside and target.find(name) for target in TARGETS)


def _shuffled(corpora: Path, medium: str) -> list[dict[str, Any]]:
    found = [row for row in rows(corpora).values() if row["medium"] == medium]
    return Random(0).sample(found, len(found))


def _sample(target: Target, tweets: Iterable[Record]) -> list[Marked]:
    marked: dict[str, Marked] = {}
    by_account = Counter[str | None]()
    for tweet in tweets:
        if (found := target.find(tweet.text)) and by_account[tweet.account] < TWEETS_AN_ACCOUNT:
            by_account[tweet.account] += 1
            marked[tweet.text] = (tweet.text, *found.span())
    return list(marked.values())[:TWEETS]
