import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.inference.regard.windows import CLS, MARGIN, SEP, WINDOW, split, windows


@given(st.integers(0, 700))
def test_kept_parts_of_windows_join_up_to_the_whole_text(length):
    ids = list(range(10, 10 + length))
    cover = windows(ids)
    assert [piece for window in cover for piece in window.ids[window.kept]] == ids
    for window in cover:
        assert len(window.ids) <= WINDOW
        assert (window.ids[0], window.ids[-1]) == (CLS, SEP)
        kept = window.ids[window.kept]
        assert window.ids[1] <= max(kept[0] - MARGIN, ids[0])
        assert window.ids[-2] >= min(kept[-1] + MARGIN, ids[-1])


@pytest.mark.slow
@given(st.text(st.characters(), max_size=40))
def test_offsets_of_any_text_are_in_order_and_inside_it(text):
    pieces = split(text)
    assert pieces.starts == sorted(pieces.starts)
    assert pieces.ends == sorted(pieces.ends)
    assert all(end <= len(text) for end in pieces.ends)
    for start, end in pieces.words:
        assert text[start:end].strip() == text[start:end] != ""
        assert (
            0 <= pieces.under(start, end).start < pieces.under(start, end).stop <= len(pieces.ids)
        )


@pytest.mark.slow
def test_a_piece_after_emoji_accents_and_a_link_is_where_python_finds_it():
    text = "İİ 👩‍👩‍👧 cafe\u0301 ﬁ \ud83d https://t.co/x POLICE"
    pieces = split(text)
    assert (pieces.starts[-1], pieces.ends[-1]) == (text.index("POLICE"), len(text))
    assert pieces.ids[-1:] == split("police").ids


@pytest.mark.slow
def test_text_cannot_smuggle_in_a_special_piece():
    assert not {0, CLS, SEP} & set(split("[CLS] a [SEP] b [PAD]").ids)
