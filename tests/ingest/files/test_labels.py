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
        ("so -- bill: no. [laughs] sen. cruz: yes", "so -- no. yes"),
        (">> JOHN SMITH: HELLO. MAN (ON PHONE): HI", "HELLO. HI"),
        ("[SPEAKER_00]: on climate [SPEAKER_00]: change", "on climate change"),
    ],
)
def test_label_goes_whole_and_a_keyword_stays(caption, words):
    record = Record(id="1", time="2020-01-01", medium="broadcast", source="pbs", text=caption)
    assert clean(record, spare={"warming"}).text == words


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    "speech",
    [
        "She has one worry: the budget.",
        "It is not good: more heat.",
        "It ended. Remember: They lied.",
        "Breaking news: Storms are coming.",
        "We honor Dr. King: a giant.",
        "The U.S. response: none.",
        "She told the reporter: no.",
    ],
)
def test_speech_before_a_colon_stays(speech, case):
    record = Record(id="1", time="2020-01-01", medium="broadcast", source="pbs", text=case(speech))
    assert clean(record).text == case(speech)
