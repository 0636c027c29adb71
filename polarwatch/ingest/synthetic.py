"""Synthetic talk from two invented outlets and their audiences, with known patterns planted.

- "health care": the sides drift apart.
- "climate change": the divergence jumps about, and social media follows broadcast by `LAG_WEEKS`.
- "police": a steady gap, and a spike in the last `SPIKE_DAYS` days. One side tells of harm by the
  police, and the other of their help.
- `UNWATCHED`: the study lacks this word, and the sides have lately come apart on it.
- Frames: each word has one that the sides share. Each side has two of its own, and moves from the
  older to the newer: slowly, or for "police" with the spike.
- Share of attention: in broadcast, the second side says twice as much about other things.
"""

import re
import tomllib
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from importlib.resources import files
from itertools import product
from random import Random

from polarwatch.records import ENGLISH, Record
from polarwatch.study import Study

# A lead needs 48 periods to be tested at all, and a word list 200 mentions a side.
HISTORY_DAYS = 62 * 7
LAG_WEEKS = 2
SPIKE_DAYS = 7
UNWATCHED = "tariffs"

MEDIA = ("broadcast", "social")
SIDES = ("harbor-news", "summit-tv")

_PATTERNS = tomllib.loads((files(__package__) / "synthetic.toml").read_text(encoding="utf-8"))
_WORDS = list(_PATTERNS["words"])
_MENTION_WEEKDAYS = (0, 2, 4, 6)  # on which each side uses each word once
_SPIKE_MENTIONS = 5  # a side and day
# The weeks in which the sides part on "climate change". Squares modulo a prime look random, but
# have no autocorrelation by chance, which would blur the lead's lag on some dates.
_CYCLE_WEEKS = 59
_DIVIDED_WEEKS = {number**2 % _CYCLE_WEEKS for number in range(_CYCLE_WEEKS)}
# Records a day on each side, which give a month the 5,000 words that its vocabulary needs. Both
# media mention a keyword on the same days, so if their sides both differed, that calendar would
# look like a lead in attention.
_CHATTER_RECORDS = {"broadcast": (4, 8), "social": (4, 4)}
# A side's chatter repeats so many texts in a week, and the vocabulary job embeds each only once.
_CHATTER_TEXTS = 8
_SHOWS = ("Daybreak", "Midday", "The Desk", "Nightwatch", "Crosscurrents", "The Roundup")

STUDY = Study.model_validate(
    {
        "synthetic": True,
        "topics": {word: [word] for word in _WORDS if word != UNWATCHED},
        "sides": {medium: {side: {"sources": [side]} for side in SIDES} for medium in MEDIA},
    }
)


def history(now: datetime) -> Iterator[Record]:
    """Records up to yesterday, newest first. A day's ids are the same at every start."""
    today = now.date()
    for age, medium, side in product(range(1, HISTORY_DAYS + 1), MEDIA, SIDES):
        day = today - timedelta(age)
        for number in range(_CHATTER_RECORDS[medium][SIDES.index(side)]):
            name = f"{day}-chatter-{medium}-{side}-{number}"
            yield _chatter(name, _moment(name, day), medium, side)
        for word in _WORDS:
            in_spike = word == "police" and age < SPIKE_DAYS
            for number in range(
                _SPIKE_MENTIONS if in_spike else day.weekday() in _MENTION_WEEKDAYS
            ):
                name = f"{day}-{word}-{medium}-{side}-{number}"
                yield _record(name, _moment(name, day), word, medium, side, today)


def live_record(now: datetime) -> Record:
    word, medium, side = Random(str(now)).choice(list(product(_WORDS, MEDIA, SIDES)))
    return _record(now.isoformat(), now, word, medium, side, now.date())


def live_chatter(now: datetime) -> Record:
    name = f"{now.isoformat()}-chatter"
    weights = [records for medium in MEDIA for records in _CHATTER_RECORDS[medium]]
    [(medium, side)] = Random(name).choices(list(product(MEDIA, SIDES)), weights)
    return _chatter(name, now, medium, side)


def _moment(name: str, day: date) -> datetime:
    return datetime.combine(day, time(), UTC) + timedelta(Random(name).random())


def _week(day: date) -> int:
    return (day.toordinal() - 1) // 7  # day 1 was a Monday


def _shares(word: str, day: date, today: date) -> tuple[float, float]:
    """The share of mentions in a side's own frames, and the share of those in its newer one."""
    age = (today - day).days
    progress = max(0, 1 - age / HISTORY_DAYS)
    if word == "police":
        return (1, 1) if age < SPIKE_DAYS else (0.6, 0.1)
    if word == "health care":
        return 0.15 + 0.8 * progress, progress**2
    if word == UNWATCHED:
        return progress**3, progress**2
    return 0.9 if _week(day) % _CYCLE_WEEKS in _DIVIDED_WEEKS else 0.2, progress**2


def _claim(word: str, medium: str, side: str, day: date, today: date, random: Random) -> str:
    if word == "climate change" and day < today:  # an audience repeats what its outlet said earlier
        day -= timedelta(weeks=LAG_WEEKS if medium == "social" else 0)
        random = Random(f"{day} {side}")
    own_share, newer_share = _shares(word, day, today)
    own = ("newer_" if random.random() < newer_share else "older_") + "ab"[SIDES.index(side)]
    frame = own if random.random() < own_share else "shared"
    return _sentence(_PATTERNS["words"][word][frame], random)


def _record(name: str, when: datetime, word: str, medium: str, side: str, today: date) -> Record:
    random = Random(f"words of {name}")
    claim = _claim(word, medium, side, when.date(), today, random)
    opening, closing = (_sentence(_PATTERNS[part], random) for part in ("opening", "closing"))
    text = random.choice([f"{opening} {claim}", f"{claim} {closing}"])
    if text.lower().startswith(word):  # BERT sets a first word apart, which would make it a frame
        text = f"{opening} {claim}"
    return _said(name, when, medium, side, text, random)


def _chatter(name: str, when: datetime, medium: str, side: str) -> Record:
    """Talk without a keyword, which gives the rates their denominator."""
    random = Random(f"words of {name}")
    words = Random(f"{_week(when.date())} {medium} {side} {random.randrange(_CHATTER_TEXTS)}")
    text = " ".join(_sentence(_PATTERNS["chatter"], words) for _ in range(words.randint(8, 11)))
    return _said(name, when, medium, side, text, random)


def _sentence(patterns: str, random: Random) -> str:
    pattern = random.choice(patterns.splitlines())
    return re.sub(r"\{(.*?)\}", lambda part: random.choice(part[1].split("|")), pattern)


def _said(name: str, when: datetime, medium: str, side: str, text: str, random: Random) -> Record:
    return Record(
        id=f"synthetic-{name}",
        time=when,
        medium=medium,
        source=side,
        text=text,
        lang=ENGLISH,
        show=random.choice(_SHOWS) if medium == "broadcast" else None,
        account=f"viewer{random.randrange(5000)}" if medium == "social" else None,
    )
