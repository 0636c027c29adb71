import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.report.quotes import REACH, Piece, cut
from polarwatch.report.text import tame


def span(start, end, kind="character", **scores):
    return {"start": start, "end": end, "kind": kind, **scores}


def test_spans_are_labelled_from_the_papers_threshold_and_only_characters_have_roles():
    text = "🚓 the police hurt us at home"
    spans = [
        span(2, 12, oppose_advocate=-0.15, harmful_helpful=-0.9),
        span(18, 20, oppose_advocate=0.14, victimized_aided=-0.5),
        span(24, 28, "topic", oppose_advocate=0.5, victimized_aided=0.9),
    ]
    assert cut(text, 6, 12, spans) == [
        Piece("🚓 "),
        Piece("the ", stance="oppose"),
        Piece("police", is_keyword=True, stance="oppose", roles=("harmful",)),
        Piece(" hurt "),
        Piece("us", roles=("victimized",)),
        Piece(" at "),
        Piece("home", stance="advocate"),
    ]


words = st.lists(st.sampled_from(["a ", "é😀 ", "long" * 30, " "]), max_size=12).map("".join)


@given(words, words, st.lists(st.tuples(st.integers(0, 600), st.integers(1, 40)), max_size=6))
@pytest.mark.slow
def test_pieces_spell_the_text_around_the_keyword_whatever_the_spans(before, after, places):
    text = f"{before}KEY{after}"
    spans = [span(start, start + size, oppose_advocate=1) for start, size in places]
    pieces = cut(text, len(before), len(before) + 3, spans)
    shown = "".join(piece.text for piece in pieces)
    assert "".join(piece.text for piece in pieces if piece.is_keyword) == "KEY"
    assert shown.removeprefix("… ").removesuffix(" …") in text
    assert shown.startswith("… ") == (len(before) > REACH)
    assert shown.endswith(" …") == (len(after) > REACH)


@given(st.text())
def test_taming_leaves_no_control_or_pile_of_accents_and_changes_nothing_else(text):
    assert tame(tame(text)) == tame(text)
    assert tame(f"é{text}\u202e a" + "\u0301" * 50).endswith(" a" + "\u0301" * 3)
    assert "\u202e" not in tame(f"{text}\u202e")
    assert tame(plain := "Việt, עברית, हिन्दी, 👩‍👩‍👧") == plain
