import pytest
from harness import record
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.cleaning import clean


@pytest.mark.parametrize(
    ("medium", "text", "expected"),
    [
        ("broadcast", ">>> GOOD DAY. >> Reporter: AT 9:00 [ applause ] ♪", "GOOD DAY. AT 9:00"),
        ("broadcast", "it ends. bill: <i>really</i>?", "it ends. really?"),
        ("social", "RT @a: Police: 1 < 2 &gt; 0 (yes) https://t.co/x", "Police: 1 < 2 > 0 (yes)"),
        ("social", "R&D &copy the po\u00adlice", "R&D &copy the police"),
        ("chyron", r"VOTE\nPOLICE: \u201cNO\"", 'VOTE POLICE: “NO"'),
    ],
)
def test_only_the_words_are_left(medium, text, expected):
    assert clean(record(text, medium=medium)).text == expected


@pytest.mark.slow
@given(
    st.lists(st.one_of(st.text(), st.sampled_from([r"\u0000", r"\ud83d", "&#0;", "&#xd800;"]))),
    st.sampled_from(["broadcast", "social", "chyron"]),
)
def test_cleaned_text_is_one_storable_line(pieces, medium):
    text = clean(record("".join(pieces), medium=medium)).text
    assert b"\0" not in text.encode()
    assert text == " ".join(text.split())
