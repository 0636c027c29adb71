import unicodedata

import pytest
from harness import record
from hypothesis import given, settings
from hypothesis import strategies as st

from polarwatch.ingest.matching import PASSAGE_REACH, Matcher
from polarwatch.study import Study, load_study

MATCHER = Matcher(load_study())


def marked(text, matcher=MATCHER, **fields):
    passages = [mention.passage for mention in matcher.mentions(record(text, **fields))]
    return [f"{p.text[: p.start]}<{p.text[p.start : p.end]}>{p.text[p.end :]}" for p in passages]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ANTI-POLICE rally", ["ANTI-<POLICE> rally"]),
        ("policemen and policies", []),
        ("fix #Healthcare now", ["fix <health care> now"]),
        ("#ACA#Healthcare now", ["#ACA <health care> now"]),
        ("#ClimateChange is climate-change", [
            "<climate change> is climate change", "climate change is <climate change>"
        ]),
        ("Black Lives Matter", ["<blacklivesmatter>"]),
        ("racists and immigrants", ["<racist> and immigrants", "racists and <immigrant>"]),
        (">> Reporter: climate [applause]\nchange", ["<climate change>"]),
        ("see global warming: a trick. sean: no", ["see <global warming>: a trick. no"]),
        ("İİ 🙄 police", ["İİ 🙄 <police>"]),
        ("ask @police at https://example.org/police", []),
    ],
)  # fmt: skip
def test_keywords_are_found_and_respelled(text, expected):
    assert marked(text) == expected


def test_raw_text_is_left_as_given():
    raw = Matcher(load_study(), raw=True)
    assert marked("bill: #healthcare [boos]", raw) == ["bill: #<healthcare> [boos]"]


def test_keyword_from_the_command_line_matches_as_typed():
    typed = Matcher(load_study(keywords=["C++", "climate change"]))
    assert marked("c++ and climate-change, not c", typed) == ["<c++> and climate-change, not c"]


def test_exclusion_hides_only_the_mention_inside_it():
    fields = load_study().model_dump()
    fields["keywords"]["police"] = {"exclusions": ["the fashion police", "police academy"]}
    matcher = Matcher(Study.model_validate(fields))
    found = marked("The Fashion Police, police, Police Academy", matcher)
    assert found == ["The Fashion Police, <police>, Police Academy"]


@pytest.mark.parametrize(
    ("fields", "sides"),
    [
        ({"reply_to": "cnn"}, ["cnn"]),
        ({"mentions": ["bob", "@FOXNEWS"]}, ["foxnews"]),
        ({"reply_to": "CNN", "mentions": ["FoxNews"]}, []),
        ({"mentions": ["CNNPolitics"]}, []),
    ],
)
def test_post_is_on_the_one_side_that_it_addresses(fields, sides):
    post = record(medium="social", source="twitter", **fields)
    assert [mention.series.side for mention in MATCHER.mentions(post)] == sides


def test_handle_that_decides_the_side_is_not_embedded():
    post = {"medium": "social", "source": "twitter", "reply_to": "CNN"}
    assert marked(".@cnn @CNNPolitics Police: no &amp; no @CNN.", **post) == [
        "@CNNPolitics <Police>: no & no ."
    ]


def test_copies_share_a_fingerprint_whatever_their_case_and_far_context():
    def fingerprint(text):
        return MATCHER.mentions(record(text))[0].fingerprint

    original = fingerprint("x a b c d e police f g h i j y")
    assert fingerprint("A, B C D E POLICE! F G H I J z") == original
    assert fingerprint("x a b c d e police f g h i k y") != original

    closing = fingerprint("x a b c d e f g police. Ask your doctor")
    assert fingerprint('y A b c. D e f g police!" Back to you') == closing
    assert fingerprint("a b c d e f g police") == closing
    assert fingerprint("x z b c d e f g police. Ask your doctor") != closing
    assert fingerprint("x a b c d e f g police, ask your doctor") != closing
    assert fingerprint("Call the police. He left") != fingerprint("Call the police. She stayed")


@given(st.lists(st.one_of(st.text(max_size=20), st.just("healthcare"), st.just("x" * 400))))
def test_every_mention_points_at_its_keyword_within_a_bounded_passage(pieces):
    text = " . ".join([*pieces, "healthcare"])
    mentions = MATCHER.mentions(record(text, medium="social", reply_to="CNN"))
    assert mentions
    assert [mention.ordinal for mention in mentions] == list(range(len(mentions)))
    for passage in (mention.passage for mention in mentions):
        assert passage.text[passage.start : passage.end] == "health care"
        assert len(passage.text) <= 2 * PASSAGE_REACH + len("health care")


class Thorough(Matcher):
    def may_match(self, text):
        return True


FOREIGN = load_study(keywords=["police", "health care", "réfugié", "οδος", "straße"])
GLANCING, THOROUGH = Matcher(FOREIGN), Thorough(FOREIGN)
BETWEEN = [
    *("\u00ad", "\u200b", "\u2060", "\ufeff", "<b>", "</I>", "<00:01.000>", r"{\an8}", "&shy;"),
    *(r"\u00ad", "&lt;b&gt;", "<br>", "[boos]", "♪", ">> Al: ", ":", "@cnn", "RT @a: ", " ", "Σ"),
]
DISGUISES = [
    str,
    str.upper,
    lambda letter: f"&#{ord(letter)};",
    lambda letter: f"\\u{ord(letter):04x}",
    lambda letter: unicodedata.normalize("NFD", letter),
]


@st.composite
def disguised_keywords(draw):
    """A keyword with a few letters written otherwise, and things that cleaning removes put in."""
    letters = list(draw(st.sampled_from(sorted(FOREIGN.watched))))
    places = st.integers(0, len(letters) - 1)
    for place, disguise in draw(st.dictionaries(places, st.sampled_from(DISGUISES))).items():
        letters[place] = disguise(letters[place])
    for piece in draw(st.lists(st.sampled_from(BETWEEN) | st.text(max_size=1), max_size=2)):
        letters.insert(draw(st.integers(0, len(letters))), piece)
    return "".join(letters)


@settings(max_examples=500)
@given(disguised_keywords(), st.sampled_from(["broadcast", "chyron", "social"]))
def test_glance_at_a_text_never_misses_what_cleaning_would_bring_out(text, medium):
    one = record(text, medium=medium, reply_to="CNN")
    assert GLANCING.mentions(one) == THOROUGH.mentions(one)


@pytest.mark.parametrize(
    "text", ["pol&#105;ce", "po<b>lice", "pol\u00adice", "re\u0301fugie\u0301"]
)
def test_keyword_that_only_cleaning_brings_out_is_found(text):
    assert len(marked(text, GLANCING)) == 1
    assert not GLANCING.may_match("Nothing to see at the café 🙄")
