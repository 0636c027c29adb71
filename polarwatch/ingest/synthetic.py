"""Synthetic talk from two invented outlets and their audiences, with known patterns planted.

- "health care": the sides drift apart over the years.
- "climate change": the divergence jumps about, and social media follows broadcast by `LAG_MONTHS`.
- "police": the sides talk alike until the last `SPIKE_DAYS` days.
- Share of attention: in broadcast, the second side says twice as much about other things.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from random import Random

from polarwatch.records import ENGLISH, Record
from polarwatch.study import Study

# A lead needs 48 months to be tested at all, and about twice that to be found every time.
HISTORY_DAYS = {"climate change": 8 * 365, "health care": 3 * 365, "police": 2 * 365}
RECENT_DAYS = 100  # the spike test needs more talk than a month's score does
LAG_MONTHS = 2
SPIKE_DAYS = 7

MEDIA = ("broadcast", "social")
SIDES = ("harbor-news", "summit-tv")

# For each keyword: what anyone might say, what the first side says, and what the second does.
_TALK = {
    "climate change": (
        ["comes up at the hearing", "is on the agenda", "features in the debate", "was discussed"],
        ["is drowning our coasts", "is killing crops", "threatens children", "fuels deadly fires"],
        ["is a costly hoax", "is a tax scam", "is hyped by elites", "is a silly excuse"],
    ),
    "health care": (
        ["comes up at the hearing", "is in the budget", "features in the debate", "was discussed"],
        ["saves sick children", "is a human right", "protects poor families", "heals patients"],
        ["is a bloated takeover", "wastes our taxes", "is crushing employers", "means red tape"],
    ),
    "police": (
        ["held a briefing", "closed a road", "gave an update", "issued a statement"],
        ["brutalized peaceful marchers", "abuse their power", "beat a student", "lied to us"],
        ["bravely rescued families", "are our heroes", "protect our children", "saved a life"],
    ),
}
_SPEAKERS = "Neighbors Nurses Farmers Teachers Voters Students Veterans Drivers Parents Analysts"
_VERBS = "say think agree argue insist report claim note"
_TOWNS = "Ashby Brookfield Clayton Dunmore Elkton Fairview Granby Hartley Irvine Jasper Kenton"
_CHATTER = (
    "enjoyed missed praised planned photographed postponed visited organized",
    "spring summer autumn winter annual weekend evening riverside",
    "fair parade concert market regatta picnic marathon auction exhibition tournament",
)
# In a record of each side, on average. Both media mention a keyword on the same days, so if their
# sides both differed, that calendar would look like a lead in attention.
_CHATTER_SENTENCES = {"broadcast": (10, 20), "social": (6, 6)}
_SHOWS = ("Daybreak", "Midday", "The Desk", "Nightwatch", "Crosscurrents", "The Roundup")

STUDY = Study.model_validate(
    {
        "synthetic": True,
        "topics": {keyword: [keyword] for keyword in _TALK},
        "sides": {medium: {side: {"sources": [side]} for side in SIDES} for medium in MEDIA},
    }
)


def history(now: datetime) -> Iterator[Record]:
    """Records up to yesterday, newest first. A day's ids are the same at every start."""
    today = now.date()
    for age in range(1, max(HISTORY_DAYS.values()) + 1):
        day = today - timedelta(age)
        chatter = 2 if age <= RECENT_DAYS else int(day.day % 4 == 1)
        for medium, side, number in product(MEDIA, SIDES, range(chatter)):
            name = f"{day}-chatter-{medium}-{side}-{number}"
            yield _chatter(name, _moment(name, day), medium, side)
        for keyword, medium, side in product(_TALK, MEDIA, SIDES):
            if age > HISTORY_DAYS[keyword]:
                continue
            busy = keyword == "police" and age <= RECENT_DAYS
            for number in range(4 if busy else int(day.day % 4 == 1)):
                name = f"{day}-{keyword}-{medium}-{side}-{number}"
                yield _record(name, _moment(name, day), keyword, medium, side, today)


def live_record(now: datetime) -> Record:
    keyword, medium, side = Random(str(now)).choice(list(product(_TALK, MEDIA, SIDES)))
    return _record(now.isoformat(), now, keyword, medium, side, now.date())


def live_chatter(now: datetime) -> Record:
    name = f"{now.isoformat()}-chatter"
    medium, side = Random(name).choice(list(product(MEDIA, SIDES)))
    return _chatter(name, now, medium, side)


def _moment(name: str, day: date) -> datetime:
    return datetime.combine(day, time(), UTC) + timedelta(Random(name).random())


def _partisan_share(keyword: str, medium: str, day: date, today: date) -> float:
    age = (today - day).days
    if keyword == "police":
        return 1.0 if age < SPIKE_DAYS else 0.1
    if keyword == "health care":
        return 0.8 * max(0, 1 - age / HISTORY_DAYS[keyword])
    month = day.year * 12 + day.month - (LAG_MONTHS if medium == "social" else 0)
    return Random(month).choice([0.0, 0.1, 0.9, 1.0])


def _record(name: str, when: datetime, keyword: str, medium: str, side: str, today: date) -> Record:
    random = Random(f"words of {name}")
    neutral, *partisan = _TALK[keyword]
    is_partisan = random.random() < _partisan_share(keyword, medium, when.date(), today)
    claim = random.choice(partisan[SIDES.index(side)] if is_partisan else neutral)
    speakers, verb, town = (random.choice(words.split()) for words in (_SPEAKERS, _VERBS, _TOWNS))
    text = f"{speakers} in {town} {verb} {keyword} {claim}."
    return _said(name, when, medium, side, text, random)


def _chatter(name: str, when: datetime, medium: str, side: str) -> Record:
    """Talk without a keyword, which gives the rates their denominator and is never embedded."""
    random, mean = Random(f"words of {name}"), _CHATTER_SENTENCES[medium][SIDES.index(side)]
    parts = [words.split() for words in (_SPEAKERS, _TOWNS, *_CHATTER)]
    text = " ".join(
        "{} in {} {} the {} {}.".format(*map(random.choice, parts))
        for _ in range(random.randint(mean // 2, mean * 3 // 2))
    )
    return _said(name, when, medium, side, text, random).model_copy(update={"lang": ENGLISH})


def _said(name: str, when: datetime, medium: str, side: str, text: str, random: Random) -> Record:
    return Record(
        id=f"synthetic-{name}",
        time=when,
        medium=medium,
        source=side,
        text=text,
        show=random.choice(_SHOWS) if medium == "broadcast" else None,
        account=f"viewer{random.randrange(5000)}" if medium == "social" else None,
    )
