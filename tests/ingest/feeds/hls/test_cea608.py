import io
import re
from datetime import timedelta

import av
import pytest
from broadcast import ROLL_OVER, START, Broadcast, Follower, at
from pydantic import TypeAdapter
from tones import encoded, spoken

from polarwatch.ingest.feeds.captions import Station
from polarwatch.ingest.feeds.hls.captions import CaptionTrack
from polarwatch.ingest.feeds.hls.cea608 import Cea608, caption_pairs
from polarwatch.ingest.feeds.hls.stream import Stream
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.records import BadRecord, InputError

ENGLISH = ["PERIOD, FOLKS.", "WE'RE LOSING TIME FROM QUESTION", "PERIOD."]
CODES = {"RU2": "1425", "CR": "142d", "RCL": "1420", "EOC": "142f", "EDM": "142c", "BS": "1421"}
CODES |= {"RDC": "1429", "TR": "142a", "ROW14": "1440", "ROW15": "1460", "ENM": "142e"}
CODES |= {"CC2": "1c25", "XDS": "0103", "ITALIC": "112e", "É": "1221", "NOTE": "1137"}


@pytest.fixture
def video(data):
    return (data / "video/multi-channel-608-captions.ts").read_bytes()


def decoded(script):
    """Codes stand in angle brackets. Each is sent twice, and the state is saved after each pair."""
    content = b""
    for code, text in re.findall(r"<(\w+)>([^<]*)", script):
        content += bytes.fromhex(CODES[code]) * 2 + text.encode() + b"\0" * (len(text) % 2)
    adapter, state, cues = TypeAdapter(Cea608), Cea608(), []
    for first, second in zip(content[::2], content[1::2], strict=True):
        cues += state.read([(timedelta(), first, second)], "CC1", START, START)
        state = adapter.validate_json(adapter.dump_json(state))
    return [cue.text for cue in cues + state.flush(START)]


@pytest.mark.parametrize(
    ("script", "texts"),
    [
        ("<RU2><CR><ROW15>ONE<RU2><CR><ROW15>TWO<EDM>", ["ONE", "TWO"]),
        ("<RU2>POLIS<BS>CE<CC2>POLICIA<XDS>TITLE<RU2> CAME", ["POLICE CAME"]),
        ("<RU2>CAFE<É><ITALIC>NOIR <NOTE>", ["CAFÉ NOIR ♪"]),
        ("<RCL><ROW15>TWO<ROW14>ONE<EOC><RCL>UNSEEN<ENM><ROW15>3<EOC><RCL>NO", ["ONE\nTWO", "3"]),
        ("<RDC><ROW14>ONE<ROW15>TWO<ROW14>THREE", ["ONE", "TWO", "THREE"]),
        ("<RU2>NEWS<TR>WEATHER TEXT<CR><RCL>AD<EOC><RU2><CR>MORE", ["NEWS", "AD", "MORE"]),
    ],
)
def test_each_row_is_given_once_as_a_television_would_show_it(script, texts):
    assert decoded(script) == texts


@pytest.mark.parametrize("name", ["roll_up_full_episode.scc", "spanish_pop_on.scc"])
def test_real_captions_give_the_words_that_the_file_reader_finds(data, name):
    path, state, cues = data / "formats/scc" / name, Cea608(), []
    for line in path.read_text().splitlines()[1:]:
        codes = bytes(byte & 0x7F for byte in bytes.fromhex(line[11:]))
        pairs = [(timedelta(), *codes[n : n + 2]) for n in range(0, len(codes), 2)]
        cues += state.read(pairs, "CC1", START, START)
    options = ReadOptions(source="pbs", start=START, keep_commercials=True)
    expected = " ".join(turn.text for turn in read_files([path], options))
    found = " ".join(cue.text for cue in cues + state.flush(START))
    assert re.findall(r"\w+", found) == re.findall(r"\w+", expected)


def test_real_video_gives_its_english_captions_and_none_of_its_french(site, video):
    live, follower = Broadcast(site, [video]), Follower()
    follower.follow(Stream(live.url, CaptionTrack(Station("cbc"))), live.air)
    assert follower.texts == ENGLISH
    assert follower.seconds == pytest.approx([0.9, 3.6, 4.6], abs=0.2)
    french = Cea608().read(caption_pairs(video, "CC3"), "CC3", START, at(6))
    assert "période" in " ".join(cue.text for cue in french)


def test_video_clock_may_roll_over_within_a_chunk(video):
    moved = io.BytesIO()
    with av.open(io.BytesIO(video)) as source, av.open(moved, "w", "mpegts") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.pts is not None:
                packet.pts, packet.dts = (t + ROLL_OVER - 400_000 for t in (packet.pts, packet.dts))
                packet.stream = stream
                target.mux(packet)
    assert caption_pairs(moved.getvalue(), "CC1") == caption_pairs(video, "CC1")


def test_chunk_with_too_much_caption_data_is_refused(video, monkeypatch):
    monkeypatch.setattr("polarwatch.ingest.feeds.hls.cea608.MAX_BLOCKS", 100)
    with pytest.raises(BadRecord, match="too large: over 100 blocks"):
        caption_pairs(video, "CC1")


def test_stream_without_captions_advises_speech(site, video):
    sound, mute = encoded(spoken([1]), "adts", "aac"), video.replace(b"GA94", b"none")
    for chunk, reason in [(sound, "neither video nor subtitles"), (mute, "had no captions")]:
        site.pages.clear()
        live = Broadcast(site, [chunk])
        with pytest.raises(InputError, match=f"{reason}. Pass --speech"):
            Follower().follow(Stream(live.url, CaptionTrack(Station("npr"))), live.air)
