from datetime import UTC, date, datetime
from random import Random

import numpy as np
import pytest
from harness import record

from polarwatch.analysis import attention
from polarwatch.ingest.filtering import mark_filtered
from polarwatch.ingest.matching import Matcher
from polarwatch.offline.contents import read_contents
from polarwatch.offline.scores import attention_in
from polarwatch.periods import Grain, Period
from polarwatch.records import InputError
from polarwatch.results import Speech
from polarwatch.study import load_study

STUDY = load_study(keywords=["police"])
DAY = Period(Grain.DAY, date(2020, 1, 1))


def rows(records):
    matcher = Matcher(STUDY)
    return attention_in(read_contents((x, matcher.match(x)) for x in records), STUDY, Grain.MONTH)


def test_repeats_count_above_and_below_the_line_but_a_copy_of_a_record_does_not():
    later = datetime(2019, 6, 3, 13, tzinfo=UTC)
    [row] = rows(
        [
            *[record(">> TOM: call the police [sirens] now", id="1")] * 2,
            record(">> TOM: call the police [sirens] now", id="2", time=later),
            record("and then it rained https://example.org/police", id="3"),
            record("la police est là", id="4", lang="fr"),
            record("police here", source="foxnews"),
        ]
    )
    assert (row.mentions_a, row.words_a, row.mentions_b, row.words_b) == (2, 12, 1, 2)
    assert (row.rate_a, row.rate_b, row.ratio) == pytest.approx((2e4 / 12, 5000, 1 / 3))
    assert row.low is row.high is row.no_rate is None


def test_side_whose_records_were_chosen_by_keyword_has_no_rate():
    chosen = [record(f"police {n}", id=str(n)) for n in range(20)]
    [row] = rows([*chosen, record("police here", source="foxnews")])
    assert (row.rate_a, row.rate_b, row.ratio, row.no_rate) == (
        None,
        5000,
        None,
        attention.FILTERED,
    )
    assert rows([record(filtered=True)])[0].rate_a is None


@pytest.mark.parametrize(("units", "rate"), [(12, 3e-3), (60, 3e-4), (300, 1e-4)])
def test_interval_covers_the_true_ratio_though_units_differ_in_size_and_habit(units, rate):
    random, covered = np.random.default_rng(0), []

    def speech(rate):
        words = random.lognormal(8, 1, units).astype(int) + 1
        mentions = random.poisson(words * rate * random.gamma(1, 1, units))
        used = [(unit, n) for unit, n in enumerate(mentions) if n]
        return Speech(units, words=list(enumerate(words)), mentions={"police": used})

    for _ in range(400):
        day = {"a": speech(2 * rate), "b": speech(rate)}
        [(_, row)] = attention.attention_by_period("x", "ab", ["police"], [DAY], lambda _, x=day: x)
        covered += [row.low < 2 < row.high] if row.low else []
    assert 0.93 <= np.mean(covered) <= 0.99


def chatter(search_words, length=12):
    random, vocabulary = (
        Random(0),
        [f"w{a}{b}x" for a in "abcdefghijklmnop" for b in "abcdefghijklmnop"],
    )
    texts = (random.sample(vocabulary, length) + random.sample(search_words, 1) for _ in range(300))
    return [record(" ".join(words), id=str(n)) for n, words in enumerate(texts)]


@pytest.mark.parametrize(
    ("records", "is_filtered"),
    [
        (chatter(["tariffs", "vaccine", "climate change"]), True),
        (chatter(["tariffs", "", ""]), False),
        (chatter([""], length=200), False),
    ],
    ids=["searched for", "a common topic", "long texts"],
)
def test_file_that_was_searched_for_other_words_is_recognized(records, is_filtered):
    assert {one.filtered for one in mark_filtered(records)} == {is_filtered}


def test_file_that_is_cut_off_still_gives_its_first_records():
    def cut_off():
        yield record()
        raise InputError("cut off")

    marked = mark_filtered(cut_off())
    assert next(marked) == record()
    with pytest.raises(InputError):
        next(marked)
