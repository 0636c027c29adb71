from dataclasses import replace
from datetime import date

import pytest
from talk import MARK, STUDY, WORDS, about, corpus_of, embed, post, talk

from polarwatch.analysis.polarization import Units, divergence
from polarwatch.analysis.sample import WORDS_PER_TEXT, keep_for_samples
from polarwatch.analysis.vocabulary import percentile
from polarwatch.periods import ALWAYS, Period
from polarwatch.study import load_study

JUNE = Period.between(date(2019, 6, 1), date(2019, 6, 30))


def vocabulary(records, **options):
    return corpus_of(records, **options).vocabulary("social", ALWAYS)


@pytest.fixture(scope="module")
def terms():
    return vocabulary(talk(["police"]))


def test_the_one_divided_word_is_first_and_the_only_discovery(terms):
    assert {one.term for one in terms} == set(WORDS)
    assert [one.term for one in terms if one.significant] == ["police"] == [terms[0].term]
    assert terms[0].percentile == pytest.approx(100 * (len(WORDS) - 1) / len(WORDS))


def test_sides_that_talk_alike_seldom_give_a_discovery():
    runs = [vocabulary(talk(posts=3, seed=seed)) for seed in range(20)]
    assert min(map(len, runs)) > 20
    assert sum(any(one.significant for one in run) for run in runs) <= 3  # 1 is expected


def test_general_words_and_thin_terms_are_shrunk_more():
    def divided(word, accounts):
        return about(f"{MARK} {word}", "red", accounts) + about(word, "blue", accounts)

    found = vocabulary(talk() + divided("helping", 20) + divided("tariff", 20) + divided("tax", 8))
    assert {x.term: x.general for x in found[:3]} == {
        "tariff": False,
        "tax": False,
        "helping": True,
    }
    kept = {one.term: one.score / one.divergence for one in found[:3]}
    assert 1 > kept["tariff"] > max(kept["tax"], kept["helping"])


def test_a_word_has_the_divergence_and_rates_that_it_has_as_a_keyword(terms):
    corpus = corpus_of(talk(["police"]))
    a, b = (
        Units.of((x.record.unit, embed([x.model_input])[0]) for x in its)
        for side in ("blue", "red")
        for its in [[x for x in corpus.contents.mentions if x.series.side == side]]
    )
    [rates] = corpus.attention("police", "social", JUNE)
    assert terms[0].divergence == pytest.approx(divergence(a, b))
    assert (terms[0].rate_a, terms[0].rate_b) == pytest.approx((rates.rate_a, rates.rate_b))


def test_percentile_is_among_well_used_words_of_the_pair(terms):
    spread = [replace(terms[0], divergence=n / 100) for n in range(40)]
    others = [replace(terms[0], units_a=8), replace(terms[0], side_b="green")]
    assert percentile(spread + others * 9, "red", "blue", 0.295) == 75
    assert percentile(spread[:19] + others, "blue", "red", 0.295) is None


def test_pasted_text_makes_no_finding():
    slogan = f"we will all {MARK} border, {MARK} border and {MARK} border until it is done"
    pasted = [post("red", n, f"@friend{n} {slogan} #District{n}") for n in range(20)] * 2
    copies = [post("red", n, f"and {MARK} harbor {n}") for n in range(20)]
    assert not [one for one in vocabulary(talk() + pasted + copies) if one.significant]


def test_each_pair_of_three_sides_has_its_terms():
    green = [x.model_copy(update={"source": "green"}) for x in talk(seed=1) if x.source == "blue"]
    found = vocabulary(talk(["police"]) + green, study=load_study(sides="blue,red,green"))
    divided = [(one.term, one.side_a, one.side_b) for one in found if one.significant]
    assert divided == [("police", "blue", "red"), ("police", "red", "green")]


def test_records_chosen_by_keyword_have_no_rates():
    found = vocabulary([one.model_copy(update={"filtered": True}) for one in talk()])
    assert {(one.rate_a, one.rate_b) for one in found} == {(None, None)}


def test_few_records_are_held_and_the_sample_is_the_same():
    records = talk(posts=25) + talk(month=5, posts=5) + talk(month=4)
    records += [one.model_copy(update={"deleted": True}) for one in records[::7]]
    periods = [JUNE, JUNE.previous]
    few, whole = corpus_of(records, keep=keep_for_samples(periods, 10)), corpus_of(records)
    assert len(few.contents.records) < len(whole.contents.records) / 4
    for period in periods:
        assert few.sample("social", period, 10) == whole.sample("social", period, 10)
        assert [len(its) for its in few.sample("social", period, 10).texts.values()] == [10, 10]


def test_sample_of_long_texts_is_bounded_in_words_and_spread_over_them():
    speeches = [post("red", n, " ".join(x.text for x in talk(seed=n, posts=1))) for n in range(30)]
    texts = corpus_of(speeches, STUDY).sample("social", ALWAYS, 20).texts["red"]
    words = sum(len(one.text.split()) for one in texts)
    assert 20 * WORDS_PER_TEXT <= words < 20 * WORDS_PER_TEXT + 128
    assert len({one.unit for one in texts}) > len(texts) / 2
