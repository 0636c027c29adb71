"""Seeded messages, and what a database must hold after them, worked out by brute force."""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import numpy as np
from faults.studies import KEYWORDS, OUTLETS, SIDES, SPELLINGS

from polarwatch.records import MAX_RECORD_BYTES
from polarwatch.streams.kafka.topics import Lane

LANES = (Lane.LIVE, Lane.BACKFILL)
SUBJECTS = (*KEYWORDS, "rain")
START, SPAN_S = datetime(2019, 5, 29, tzinfo=UTC), 6 * 86_400  # over the end of a month
REPEAT_WINDOW = timedelta(hours=48)
RECENT = 300  # copies and deletions are of recent records, so that they race with them
SHARES = {"new": 75, "off-side": 5, "duplicate": 7, "resent": 2, "repeat": 7, "deletion": 4}


def vector_of(text):
    """Sixty-four bits of a hash, as ±1/8. Its length is 1, and sums of such vectors are exact."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return (np.unpackbits(np.frombuffer(digest, np.uint8)).astype(np.float32) * 2 - 1) / 8


@dataclass(frozen=True)
class Message:
    kind: str
    lane: Lane
    medium: str
    key: str
    content: bytes


@dataclass(frozen=True)
class Said:
    """A record, as the test planted it."""

    id: str
    lane: Lane
    time: datetime
    medium: str
    outlet: str
    text: str  # the spoken words

    @property
    def source(self):
        return "bluesky" if self.medium == "social" else self.outlet

    @property
    def archived_text(self):
        """The archive keeps a sound cue, though it is no word. It keeps no link."""
        return self.text if self.medium == "social" else f"[applause] {self.text}"

    def message(self, kind, **changes):
        fields = {"id": self.id, "time": self.time.isoformat(), "lang": "en"}
        fields |= {"text": f"{self.archived_text} https://example.org/{self.id}"}
        fields |= {"medium": self.medium, "source": self.source, "show": f"show {self.id[-1]}"}
        if self.medium == "social":
            fields |= {"show": None, "reply_to": self.outlet, "account": f"viewer{self.id[-2:]}"}
        content = json.dumps(fields | changes).encode()
        return Message(kind, self.lane, self.medium, self.id, content)


class Traffic:
    """An endless stream of messages, which remembers what it has given out."""

    def __init__(self, seed):
        self._random, self._numbers = Random(seed), count()
        self._said, self._deleted = [], set()
        self.messages = []

    def take(self, number):
        """At least this many more messages."""
        before = len(self.messages)
        while len(self.messages) < before + number:
            [kind] = self._random.choices(list(SHARES), list(SHARES.values()))
            self.messages += self._make(kind if self._said else "new")
        return self.messages[before:]

    def poison(self):
        """One message of each sort that no worker can use, no two of them ever alike."""
        random, said = self._random, self._new()
        broken = [
            f"police {said.id} ".encode() + b"\xff\x00",
            b"[" * 100_000 + said.id.encode(),
            json.dumps([said.id]).encode(),
            said.message("poison").content[:-9],
            said.message("poison", time=None).content,
            said.message("poison", time="2999-01-01").content,
            said.message("poison", text="x" * MAX_RECORD_BYTES).content,
            said.message("poison", text="police " * 251).content,
        ]
        messages = [
            Message("poison", random.choice(LANES), said.medium, str(random.random()), content)
            for content in broken
        ]
        self.messages += messages
        return messages

    def archive(self, rules):
        """(medium, source, time, side, text, words) for each record that should be kept."""
        return [
            (x.medium, x.source, x.time, rules.side_of[x.outlet], x.archived_text, _words(x))
            for x in self._standing()
        ]

    def mentions(self, rules):
        """(keyword, medium, side, time, passage, is a repeat) for all that should be stored."""
        copies = defaultdict(list)
        for said in self._standing():
            for keyword in filter(None, map(rules.keyword_of.get, said.text.split())):
                side = rules.side_of[said.outlet]
                copies[keyword, said.medium, side, said.text].append(said.time)
        rows = []
        for (*series, text), times in copies.items():
            counted = []
            for time in sorted(times):
                repeat = any(time - other <= REPEAT_WINDOW for other in counted)
                counted += [] if repeat else [time]
                rows.append((*series, time, text, repeat))
        return rows

    def sums(self, rules):
        """The count and the vector sum by (keyword, medium, side, grain, first day)."""
        vectors = defaultdict(list)
        for keyword, medium, side, time, text, repeat in self.mentions(rules):
            for period in [] if repeat else _periods(time):
                vectors[keyword, medium, side, *period].append(vector_of(respelled(text, keyword)))
        return {
            key: (len(v), np.sum(v, axis=0, dtype=float).tolist()) for key, v in vectors.items()
        }

    def word_counts(self, rules):
        """(medium, side, day, records, words)."""
        days = defaultdict(list)
        for medium, _, time, side, _, words in self.archive(rules):
            days[medium, side, time.date()].append(words)
        return [(*day, len(words), sum(words)) for day, words in days.items()]

    def rates(self, rules):
        """(keyword, medium, grain, first day), then each side's mentions, words and rate.

        Repeats count, among both the mentions and the words.
        """
        words, mentions = Counter(), defaultdict(Counter)
        for medium, _, time, side, _, number in self.archive(rules):
            words.update({(medium, *period, side): number for period in _periods(time)})
        for keyword, medium, side, time, _, _ in self.mentions(rules):
            for period in _periods(time):
                mentions[keyword, medium, *period][side] += 1
        rows = []
        for (keyword, *scope), by_side in mentions.items():
            counts = [(by_side[side], words[*scope, side]) for side in SIDES]
            rows.append((keyword, *scope, *(x for n, w in counts for x in (n, w, 10_000 * n / w))))
        return rows

    def _standing(self):
        return (said for said in self._said if said.id not in self._deleted)

    def _make(self, kind):
        random, new = self._random, self._new()
        old = random.choice(self._said[-RECENT:] or [new])
        match kind:
            case "off-side":
                return [new.message(kind, source="msnbc", reply_to=None)]
            case "duplicate":
                return [replace(old, lane=new.lane).message(kind)]
            case "resent":  # on the first copy's partition, so that which is first is certain
                return [replace(old, time=new.time).message(kind)]
            case "repeat":
                new = replace(old, id=new.id, lane=new.lane, time=new.time)
            case "deletion" if random.random() < 0.25:  # ahead of its record
                return [new.message(kind, deleted=True), new.message("new")]
            case "deletion":
                self._deleted.add(old.id)
                return [replace(old, lane=new.lane).message(kind, deleted=True)]
        self._said.append(new)
        return [new.message(kind)]

    def _new(self):
        random, number = self._random, next(self._numbers)
        subjects = random.sample(SUBJECTS, 2 if random.random() < 0.1 else 1)
        words = ["cops" if x == "police" and random.random() < 0.25 else x for x in subjects]
        return Said(
            id=f"record-{number}",
            lane=random.choice(LANES),
            time=START + timedelta(seconds=random.randrange(SPAN_S), microseconds=number),
            medium=random.choice(["broadcast", "social"]),
            outlet=random.choice(OUTLETS),
            text=f"{' and '.join(words)} story {number}{' indeed' * random.randrange(4)}",
        )


def respelled(text, keyword):
    """What the models read for a mention of the keyword."""
    return " ".join(keyword if SPELLINGS.get(word) == keyword else word for word in text.split())


def _words(said):
    return said.text.count(" ") + 1


def _periods(time):
    return [("day", time.date()), ("month", time.date().replace(day=1))]
