import pytest
from harness import record
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.matching import PASSAGE_REACH, Matcher
from polarwatch.study import Study, load_study

MATCHER = Matcher(load_study())


def marked(text, matcher=MATCHER, **fields):
    passages = [mention.model_input for mention in matcher.mentions(record(text, **fields))]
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


@pytest.mark.parametrize(
    ("text", "quote", "keyword"),
    [
        ("fear of immigrants", "fear of immigrants", "immigrants"),
        ("fix #Healthcare now", "fix #Healthcare now", "Healthcare"),
        ("@CNN @bob Why does @CNN hate police?", "Why does @CNN hate police?", "police"),
        ("@CNN Ask @Bob about police", "Ask @… about police", "police"),
    ],
)
def test_passage_has_the_authors_words(text, quote, keyword):
    post = record(text, medium="social", reply_to="bob", mentions=["CNN"])
    [mention] = MATCHER.mentions(post)
    passage = mention.passage
    assert (passage.text, passage.text[passage.start : passage.end]) == (quote, keyword)
    assert "@" not in mention.model_input.text


def found(keyword, text, **definition):
    fields = {"topics": {"topic": [keyword]}, "keywords": {keyword: definition}}
    study = Study.model_validate(load_study().model_dump() | fields)
    stored = Study.model_validate_json(study.model_dump_json())
    passages = [one.passage for one in Matcher(stored).mentions(record(text, lang="en"))]
    return [passage.text[passage.start : passage.end] for passage in passages]


@pytest.mark.parametrize("as_typed", [False, True])
@pytest.mark.parametrize(
    ("keywords", "forms"),
    [
        (["women's health", "women’s health"], ["women's health", "Women’s Health"]),
        (["covid-19"], ["COVID-19", "COVID19", "covid–19", "Covid 19"]),
        (["covid19"], ["COVID-19", "covid19"]),
        (["İstanbul", "istanbul"], ["İstanbul", "İSTANBUL", "Istanbul"]),
        (["straße"], ["Straße", "STRASSE"]),
        (["pro-life"], ["pro-life", "pro life", "ProLife"]),
        (["po\u200elice"], ["police"]),
    ],
)
def test_keyword_matches_however_it_is_typeset(keywords, forms, as_typed):
    for keyword in keywords:
        assert found(keyword, " and ".join(forms), as_typed=as_typed) == forms
        assert found(keyword, f"see #{forms[-1]}", as_typed=as_typed) == forms[-1:]


def test_words_run_together_only_in_a_hashtag_or_camel_case():
    assert found("now here", "nowhere, NOWHERE, now here, NowHere") == ["now here", "NowHere"]
    assert found("re-sign", "resign or re-sign") == ["re-sign"]
    assert found("women's health", "#womenshealth #WomensHealth") == [
        "womenshealth",
        "WomensHealth",
    ]


def test_keyword_can_ask_for_exact_case():
    text = "ICE agents ate ice cream. Ice is cold. #ICE"
    assert found("ICE", text, exact_case=True) == ["ICE", "ICE"]
    assert len(found("ICE", text)) == 4
    assert found("Trump", "Trump holds a trump card", exact_case=True) == ["Trump"]
    assert found("Trump", "CAPTIONS SAY TRUMP WON", exact_case=True) == ["TRUMP"]


@pytest.mark.parametrize("mark", ["\u200e", "\u200f", "\u202c", "\u2069", "\u200d", "&lrm;"])
def test_invisible_mark_splits_no_phrase_or_word(mark):
    assert marked(f"climate{mark} {mark}change and po{mark}lice") == [
        "climate change and <police>",
        "<climate change> and police",
    ]


@pytest.mark.parametrize(
    ("text", "fields", "counts"),
    [
        ("la police", {"lang": "fr"}, False),
        ("la police", {"lang": "French"}, False),
        ("la police", {"langs": ["fr", "de"]}, False),
        ("la police", {"langs": ["fr", "en-GB"]}, True),
        ("la police", {}, True),  # too short to be sure
        ("La police a arrêté un homme hier soir.", {}, False),
        ("La police a arrêté un homme hier soir.", {"lang": "und"}, False),
        ("La police a arrêté un homme hier soir.", {"lang": "EN_us"}, True),
        ("#police #Paris", {"lang": "qht"}, True),
        ("POLICE: NO SUSPECT", {"lang": ""}, True),
    ],
)
def test_only_english_counts(text, fields, counts):
    match = MATCHER.match(record(text, **fields))
    assert (len(match.mentions), match.not_english) == ((1, 0) if counts else (0, 1))
    assert bool(match.words) == counts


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
    mentions = MATCHER.mentions(record(text, medium="social", reply_to="CNN", lang="en"))
    assert mentions
    assert [mention.ordinal for mention in mentions] == list(range(len(mentions)))
    for mention in mentions:
        for passage, word in (mention.passage, "healthcare"), (mention.model_input, "health care"):
            assert passage.text[passage.start : passage.end] == word
            assert len(passage.text) <= 2 * PASSAGE_REACH + len(word)
        assert mention.passage.text in mention.record.text


@pytest.mark.parametrize(
    "text", ["pol&#105;ce", "po<b>lice", "pol\u00adice", "re\u0301fugie\u0301"]
)
def test_keyword_that_only_cleaning_brings_out_is_found(text):
    assert len(marked(text, Matcher(load_study(keywords=["police", "réfugié"])))) == 1
