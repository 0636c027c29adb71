from random import Random

from talk import WORDS

from polarwatch.analysis.sample import Sample, Text
from polarwatch.analysis.terms import find_terms


def uses_in(*sentences, units=6, other_side=()):
    """How often each term is used, when each unit says each sentence among words of its own."""
    random = Random(0)

    def filler():
        return ", ".join(random.sample(WORDS, 4))

    texts = {
        side: [Text(n, f"{filler()}. {one}. {filler()}") for n in range(units) for one in said]
        for side, said in [("red", sentences), ("blue", other_side)]
    }
    found = find_terms(Sample("social", texts, {}, None)).uses
    for term, uses in found.items():
        for _, at in uses["red"]:
            assert at.text[at.start : at.end].lower() == term
    return {term: len(uses["red"]) for term, uses in found.items() if term not in WORDS}


def test_function_words_light_verbs_and_numbers_are_no_terms():
    assert uses_in("They don't take 2020", "We're making her wall") == {"wall": 6}


def test_handles_and_addresses_are_never_terms():
    said = ["Ask @jane or ＠joan", "u/janedoe, jane_doe", "jane.bsky.social, jane@example.org"]
    assert uses_in(*said) == {}


def test_a_name_is_kept_whole_and_is_no_use_of_its_words():
    found = uses_in("The White House's lawn", "a white, old fence", "Justice in Policing Act")
    assert found.items() >= {"white house": 6, "white": 6, "justice in policing act": 6}.items()
    assert not found.keys() & {"house", "justice", "policing act", "justice in policing"}


def test_a_phrase_replaces_only_the_words_that_are_seldom_used_without_it():
    found = uses_in("on climate change", "for a change")
    assert found == {"climate change": 6, "change": 12}


def test_hyphens_initials_and_hashtags_stay_in_one_piece():
    assert uses_in("COVID-19, the U.S., #HeroesAct") == {"covid-19": 6, "u.s.": 6, "#heroesact": 6}


def test_a_word_that_each_side_has_in_a_phrase_of_its_own_stays_a_term():
    found = uses_in("end prison abuse", "and prison abuse", other_side=["our prison guards"])
    assert found.items() >= {"prison": 12, "prison abuse": 12}.items()
    assert "abuse" not in found


def test_a_word_in_a_rare_name_is_left_out():
    found = uses_in("the air", "for air", "at Dover Air Base", units=3, other_side=["the air"])
    assert found == {"air": 6}
