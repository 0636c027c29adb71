"""Readers that map public sets, which people labelled for other tasks, to regard labels."""

import csv
import gzip
import json
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

from polarwatch.inference.regard.examples import Example, Label, Scores
from polarwatch.training.labels import CLEAR

MILD = 0.4  # in bounds of CLEAR, where a label is only loosely about harm or help

_HARMFUL: Scores = (None, -CLEAR, None)
_HELPFUL: Scores = (None, CLEAR, None)
_VICTIMIZED: Scores = (None, None, -CLEAR)
_AIDED: Scores = (None, None, CLEAR)

_GENEVA_ROLES: dict[tuple[str, str], Scores] = {
    ("Attack", "Assailant"): _HARMFUL,
    ("Terrorism", "Terrorist"): _HARMFUL,
    ("Killing", "Killer"): _HARMFUL,
    ("Destroying", "Destroyer"): _HARMFUL,
    ("Attack", "Victim"): _VICTIMIZED,
    ("Killing", "Victim"): _VICTIMIZED,
    ("Bodily_harm", "Victim"): _VICTIMIZED,
    ("Assistance", "Helper"): _HELPFUL,
    ("Defending", "Defender"): _HELPFUL,
    ("Supporting", "Supporter"): _HELPFUL,
    ("Assistance", "Benefited_party"): _AIDED,
    ("Supply", "Recipient"): (None, None, MILD),
    ("Giving", "Recipient"): (None, None, MILD),
}
_FRAME_ROLES: dict[str, Scores] = {
    "villain": (None, -MILD, None),
    "hero": (None, MILD, None),
    "victim": (None, None, -MILD),
}
_HUMAN_GROUPS = ("ENV.ORGS", "GENERALPUBLIC", "GOVERNMENTS", "MEDIA")
_AGENTS = ("he", "she", "the senator", "my neighbor", "the officer", "someone", "the company")
_PATIENTS = ("them", "us", "me", "you", "people", "workers", "residents", "families")


def _json_lines(path: Path) -> Iterator[Any]:
    with gzip.open(path) as lines:
        yield from map(json.loads, lines)


def _rows(path: Path, **dialect: Any) -> Iterator[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as lines:
        yield from csv.DictReader(lines, **dialect)


def _archive(path: Path) -> dict[str, str]:
    with tarfile.open(path) as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive)
        return {name: file.read().decode() for name, file in files if file}


def _find(phrase: str, text: str) -> tuple[int, int] | None:
    found = re.search(rf"(?<!\w){re.escape(phrase.strip())}(?!\w)", text, re.IGNORECASE)
    return found.span() if found and found[0] else None


def _joined(tokens: list[str]) -> tuple[str, list[int]]:
    """The tokens with spaces between, and where each starts; one more start follows the last."""
    return " ".join(tokens), list(accumulate((len(token) + 1 for token in tokens), initial=0))


def newsmtsc(data: Path, split: str) -> Iterator[Example]:
    for row in _json_lines(data / "newsmtsc" / f"{split}.jsonl.gz"):
        labels = (
            Label(one["from"], one["to"], None, ((one["polarity"] - 4) / 2 * CLEAR, None, None))
            for one in row["targets"]
        )
        yield Example(row["sentence_normalized"], tuple(labels))


def with_roles(examples: Iterable[Example]) -> Iterator[Example]:
    """Add the model-labelled harm and help that newsmtsc_roles.txt has for some sentences.

    A line of the file is a sentence's CRC-32, then `start end harm victim` in tenths for each span.
    """
    roles = {}
    for line in Path(__file__).with_name("newsmtsc_roles.txt").read_text("ascii").splitlines():
        checksum, *spans = line.split("|")
        roles[checksum] = tuple(
            Label(start, end, None, (None, harm / 10, victim / 10))
            for start, end, harm, victim in (map(int, span.split()) for span in spans)
        )
    for example in examples:
        added = roles.get(f"{zlib.crc32(example.text.encode()):08x}", ())
        yield Example(example.text, example.labels + added)


def semeval(data: Path) -> Iterator[Example]:
    for split in ("train", "dev", "devtest"):
        path = data / "semeval2017_topic" / f"twitter-2016{split}-CE.tsv.gz"
        columns = ["id", "topic", "label", "text"]
        for row in _rows(path, fieldnames=columns, delimiter="\t", quoting=csv.QUOTE_NONE):
            if bounds := _find(row["topic"], row["text"]):
                scores = (int(row["label"]) * MILD, None, None)
                yield Example(row["text"], (Label(*bounds, None, scores),))


def tsa_md(data: Path) -> Iterator[Example]:
    signs = {"positive": CLEAR, "negative": -CLEAR}
    for row in json.loads(gzip.decompress((data / "tsa_md/TSA-MD.train.json.gz").read_bytes())):
        labels = tuple(
            Label(bounds["begin"], bounds["end"], None, (signs[target["sentiment"]], None, None))
            for target in row["targets"]
            if target["sentiment"] in signs and (bounds := target["location"])
        )
        if labels:
            yield Example(row["text"], labels)


def geneva(data: Path) -> Iterator[Example]:
    for split in ("train_merged", "val"):
        for row in _json_lines(data / "geneva" / f"{split}.json.gz"):
            text, starts = _joined(row["tokens"])
            places = {
                entity["id"]: (starts[entity["start"]], starts[entity["end"]] - 1)
                for entity in row["entity_mentions"]
            }
            labels = tuple(
                Label(*places[argument["entity_id"]], None, scores)
                for event in row["event_mentions"]
                for argument in event["arguments"]
                if (scores := _GENEVA_ROLES.get((event["event_type"], argument["role"])))
            )
            if labels:
                yield Example(text, labels)


def narrative_frames(data: Path) -> Iterator[Example]:
    """A role holds for a whole article, so only entities that one sentence names are used."""
    folder = data / "narrative_frames"
    articles = {
        row["ID"]: re.split(r"(?<=[a-z][.?!])\s+", row["text"])
        for row in _rows(folder / "articles_metadata.tsv.gz", delimiter="\t")
    }
    for row in _rows(folder / "role_and_frame_annoations.tsv.gz", delimiter="\t"):
        if row["group"].startswith(_HUMAN_GROUPS):
            found = [
                Example(sentence, (Label(*bounds, None, _FRAME_ROLES[row["role"]]),))
                for sentence in articles[row["ID"]]
                if (bounds := _find(row["entity"], sentence))
            ]
            if len(found) == 1:
                yield found[0]


def event2mind(data: Path) -> Iterator[Example]:
    """What PersonX does to PersonY, where the raters agree on how PersonY takes it."""
    ratings = defaultdict(list)
    for row in _rows(data / "event2mind/train.csv.gz"):
        if row["Osent"] and (
            found := re.fullmatch(r"PersonX( [a-z ]+ )PersonY( [a-z ]+)?", row["Event"])
        ):
            ratings[found[1], found[2] or ""].append((float(row["Osent"]) - 3) / 2)
    for index, ((verb, rest), rated) in enumerate(ratings.items()):
        if len(rated) > 1 and max(rated) - min(rated) <= 0.5:
            agent, patient = _AGENTS[index % len(_AGENTS)], _PATIENTS[index % len(_PATIENTS)]
            effect, start = fmean(rated) * MILD, len(agent + verb)
            labels = (
                Label(agent.rfind(" ") + 1, len(agent), "character", (None, effect, 0)),
                Label(start, start + len(patient), "character", (None, 0, effect)),
            )
            yield Example(f"{agent}{verb}{patient}{rest}.", labels)


def litbank(data: Path) -> Iterator[Example]:
    """Pronouns and names of people. With no parse to trim them by, other mentions go unused."""
    files = _archive(data / "litbank/coref_tsv.tar.gz")
    for name in sorted(name for name in files if name.endswith(".ann")):
        mentions = defaultdict(list)
        for row in (line.split("\t") for line in files[name].splitlines()):
            if row[0] != "MENTION" or row[2] != row[4] or row[7] != "PER" or row[8] == "NOM":
                continue
            if "," not in row[6] and not row[6].lower().startswith("the "):
                mentions[int(row[2])].append((int(row[3]), int(row[5])))
        sentences = files[name.removesuffix(".ann") + ".txt"].splitlines()
        for index, places in mentions.items():
            text, starts = _joined(sentences[index].split(" "))
            labels = (Label(starts[i], starts[j + 1] - 1, "character") for i, j in places)
            yield Example(text, tuple(labels))


# The sets below are for evaluation only.


def dimstance(data: Path, split: str) -> Iterator[Example]:
    path = data / "dimstance" / f"eng_environmental_protection_{split}_task1.jsonl.gz"
    for row in _json_lines(path):
        labels = []
        for target in row["Aspect_VA"]:
            aspect, valence = target["Aspect"], float(target["VA"].split("#")[0])
            start = row["Text"].index(aspect)
            start, end = _find(aspect, row["Text"]) or (start, start + len(aspect))
            labels.append(Label(start, end, None, ((valence - 5) / 4, None, None)))
        yield Example(row["Text"], tuple(labels))


def moral_events(data: Path) -> Iterator[Example]:
    """Agents and patients of Care and Harm events, where the sentence has their name verbatim."""
    roles = {
        "Harm": {"agent": _HARMFUL, "patient": _VICTIMIZED},
        "Care": {"agent": _HELPFUL, "patient": _AIDED},
    }
    for article in map(json.loads, _archive(data / "moral_events/articles.tar.gz").values()):
        sentences = {sentence["id"]: sentence["text"] for sentence in article["news"]}
        labels = defaultdict(list)
        for event in article["annotations"]:
            for role, scores in roles.get(event["morality"], {}).items():
                if bounds := _find(event[role], sentences.get(event["para"], "")):
                    labels[event["para"]].append(Label(*bounds, None, scores))
        yield from (Example(sentences[index], tuple(found)) for index, found in labels.items())


def hatecheck(data: Path) -> Iterator[list[Example]]:
    """The cases of each template that has one plain name for a group, with that name marked."""
    templates = defaultdict(list)
    for row in _rows(data / "hatecheck/test_suite_cases.csv.gz"):
        templates[row["templ_id"]].append(row)
    names = {
        row["Placeholder"]: row["Values"].split(", ")
        for row in csv.DictReader(
            (data / "hatecheck/template_placeholders.csv").read_text("utf-8").splitlines()
        )
    }
    for rows in templates.values():
        if placeholder := re.search(r"\[IDENTITY_[SPA]\](?!\w)", rows[0]["case_templ"]):
            yield [
                Example(row["test_case"], (Label(*bounds),))
                for row, name in zip(rows, names[placeholder[0]], strict=True)
                if (bounds := _find(name, row["test_case"]))
            ]
