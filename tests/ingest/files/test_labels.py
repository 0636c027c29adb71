"""Speaker labels as the real caption samples write them."""

import pytest

from polarwatch.ingest.cleaning import clean
from polarwatch.records import Record


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("ACTOR AS EINSTEIN: What would I see?", "What would I see?"),
        ("It began. MAN:Jacques, leave it.", "It began. Jacques, leave it."),
        ("From salt. ( voice fades ): That same magic", "From salt. That same magic"),
        ("GLOBAL WARMING: Trick or Truth", "GLOBAL WARMING: Trick or Truth"),
        (">> WARMING: IT IS AT 10:30", "IT IS AT 10:30"),
    ],
)
def test_label_goes_whole_and_a_keyword_stays(caption, words):
    record = Record(id="1", time="2020-01-01", medium="broadcast", source="pbs", text=caption)
    assert clean(record, spare={"warming"}).text == words
