"""Posts, studies and results that the tests of the archive share."""

from datetime import UTC, datetime, timedelta
from random import Random

from keeper import embed, post

from polarwatch.storage.studies import adopt_study
from polarwatch.study import Study

START = datetime(2019, 6, 27, tzinfo=UTC)
SIDES = {"left": {"audience_of": ["CNN"]}, "right": {"audience_of": ["FoxNews"]}}
WORDS = ["police", "cops", "taxes", "taxes", "they", "us", "rain", "mayor", "@MSNBC", "@someone"]
FILLER = ["and", "that", "is", "what", "people", "of", "this", "town", "have", "said", "for"]


def study(keywords=("police",), spellings=(), **sides):
    definitions = {"police": {"spellings": spellings}} if spellings else {}
    fields = {"topics": {"all": keywords}, "keywords": definitions}
    return Study.model_validate(fields | {"sides": {"social": SIDES | sides}})


def posts(count=60, first=0):
    """Over the end of a month, from 12 people. Some address MSNBC too, or both sides."""

    def one(number):
        random = Random(number)
        words = [*random.choices(WORDS, k=2), *random.choices(FILLER, k=6)]
        random.shuffle(words)
        named = ["MSNBC"] * ("@MSNBC" in words) + ["CNN"] * (number % 11 == 0)
        fields = {"time": START + timedelta(hours=3 * (number % 60)), "lang": "en"}
        to = ["CNN", "FoxNews"][number % 2]
        return post(number, f"p{number % 12}", " ".join(words), to, mentions=named, **fields)

    return [one(number) for number in range(first, first + count)]


def change(keeper, new):
    """Returns the passages that had to be embedded."""
    embedded, keeper.study = [], new
    adopt_study(keeper.db, new)
    keeper.fill(lambda passages: embedded.extend(passages) or embed(passages))
    return embedded


def results(keeper):
    tables = "scores", "attention", "regard_gaps", "word_counts", "set_aside"
    return {table: keeper.export("--table", table) for table in tables}


STUDIES = [
    study(),
    study(["taxes"]),
    study(["police", "taxes"], spellings=["cops"]),
    study(left={"audience_of": ["CNN", "MSNBC"]}),
    study(["taxes", "police"], right={"audience_of": ["FoxNews", "MSNBC"], "accounts": ["p2"]}),
    study(third={"audience_of": ["MSNBC"]}),
]
