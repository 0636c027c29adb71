import pytest
from harness import record
from hypothesis import given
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


@given(st.lists(st.one_of(st.text(max_size=20), st.just("healthcare"), st.just("x" * 400))))
def test_every_mention_points_at_its_keyword_within_a_bounded_passage(pieces):
    text = " . ".join([*pieces, "healthcare"])
    mentions = MATCHER.mentions(record(text, medium="social", reply_to="CNN"))
    assert mentions
    assert [mention.ordinal for mention in mentions] == list(range(len(mentions)))
    for passage in (mention.passage for mention in mentions):
        assert passage.text[passage.start : passage.end] == "health care"
        assert len(passage.text) <= 2 * PASSAGE_REACH + len("health care")
