from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from broadcast import at
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.feeds.hls.playlist import (
    MAX_LINES,
    Rendition,
    caption_rendition,
    media_playlist,
    parse,
    sound_rendition,
)
from polarwatch.ingest.feeds.hls.timeline import Position, unread
from polarwatch.records import BadRecord, InputError

BASE = "http://127.0.0.1/"
VARIANTS = """
#EXT-X-STREAM-INF:BANDWIDTH=900,CODECS="avc1.64001f,mp4a.40.2"
large
#EXT-X-STREAM-INF:BANDWIDTH=300,CODECS="avc1.42c015,mp4a.40.2"
small
#EXT-X-STREAM-INF:BANDWIDTH=200,CODECS="avc1.42c015",CLOSED-CAPTIONS=NONE
mute
#EXT-X-STREAM-INF:BANDWIDTH=250,CODECS="mp4a.40.2"
radio
"""


def master(*media, variants=VARIANTS):
    return parse("\n".join(["#EXTM3U", *(f"#EXT-X-MEDIA:{m}" for m in media), variants]).encode())


def test_english_subtitles_come_before_captions_in_the_smallest_video():
    useless = [
        'TYPE=SUBTITLES,LANGUAGE="es",DEFAULT=YES,URI="es"',
        'TYPE=SUBTITLES,LANGUAGE="en",FORCED=YES,URI="forced"',
        'TYPE=CLOSED-CAPTIONS,LANGUAGE="fr",INSTREAM-ID="CC1"',
    ]
    third = 'TYPE=CLOSED-CAPTIONS,LANGUAGE="eng",INSTREAM-ID="CC3"'
    fields = master(*useless, third, 'TYPE=SUBTITLES,LANGUAGE="en-US",URI="en"')
    assert caption_rendition(fields, BASE) == Rendition(f"{BASE}en", dated_by=f"{BASE}small")
    assert caption_rendition(master(*useless, third), BASE) == Rendition(f"{BASE}small", "CC3")
    assert caption_rendition(master(), BASE) == Rendition(f"{BASE}small", "CC1")
    with pytest.raises(InputError, match=r"no English captions\. Pass --speech"):
        caption_rendition(master(*useless), BASE)


def test_subtitles_in_mp4_give_way_to_the_video():
    variant = '#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="avc1.4,stpp.ttml.im1t",SUBTITLES="s"\nvideo'
    fields = master('TYPE=SUBTITLES,GROUP-ID="s",URI="ttml"', variants=variant)
    assert caption_rendition(fields, BASE) == Rendition(f"{BASE}video")


def test_sound_is_english_and_without_a_description_of_the_picture():
    spanish = 'TYPE=AUDIO,LANGUAGE="es",DEFAULT=YES,URI="es"'
    described = 'TYPE=AUDIO,LANGUAGE="en",CHARACTERISTICS="public.accessibility.describes-video"'
    fields = master(spanish, f'{described},URI="ad"', 'TYPE=AUDIO,LANGUAGE="en",URI="en"')
    assert sound_rendition(fields, BASE).url == f"{BASE}en"
    assert sound_rendition(master(), BASE).url == f"{BASE}radio"
    with pytest.raises(InputError, match="no English sound"):
        sound_rendition(master(spanish), BASE)


def test_one_date_dates_every_chunk_whatever_partial_chunks_there_are():
    text = b"""#EXTM3U
    #EXT-X-DATERANGE:DURATION=malformed
    #EXTINF:4,\na
    #EXT-X-PROGRAM-DATE-TIME:2020-01-01T01:00:04+01:00
    #EXT-X-PART:DURATION=3,URI="b1"\n#EXT-X-PART:DURATION=3,URI="b2"
    #EXTINF:6,\nb\n#EXTINF:6,\nc\n#EXT-X-PART:DURATION=3,URI="d1"
    """
    assert media_playlist(parse(text), BASE).dates == [at(0), at(4), at(10)]


@pytest.mark.parametrize("body", ["a\n" * MAX_LINES, "a" * 20_000], ids=["lines", "length"])
def test_playlist_past_a_limit_is_refused(body):
    with pytest.raises(BadRecord, match="a playlist of over"):
        parse(f"#EXTM3U\n{body}".encode())


def test_lengths_that_were_rounded_up_do_not_run_into_the_future():
    playlist, last = media_playlist(parse(b"#EXTM3U\n#EXTINF:60,\na"), BASE), None
    for number in range(2000):  # ten minutes too much, in all
        chunks = [replace(playlist.chunks[0], sequence=number)]
        [new] = unread(replace(playlist, chunks=chunks), last, now := at(number * 59.7))
        assert new.follows(last) or not last
        last = new.after
    assert last.until - now < timedelta(seconds=61)


TAGS = ["INF", "-X-BYTERANGE", "-X-MAP", "-X-MEDIA", "-X-MEDIA-SEQUENCE", "-X-STREAM-INF"]
TAGS += ["-X-PROGRAM-DATE-TIME", "-X-TARGETDURATION", "-X-KEY"]
VALUES = ["", "6", "-1", "nan", "1e99", "9" * 19, "9" * 400, "5@x", 'URI="a"', "BANDWIDTH=inf"]
VALUES += ["TYPE=SUBTITLES", "9999-12-31T23:59:59", "0001-01-01T00:00+01:00", "2020-01-01"]
LINES = st.builds("#EXT{}:{}".format, st.sampled_from(TAGS), st.sampled_from(VALUES))


@given(st.lists(LINES | st.sampled_from(["#EXTINF:6,\na", "//[", "#EXT-X-ENDLIST"]), max_size=6))
def test_any_playlist_is_read_or_refused_with_a_reason(lines):
    with suppress(InputError):
        fields = parse("\n".join(["#EXTM3U", *lines]).encode())
        if fields["is_variant"]:
            assert caption_rendition(fields, BASE).url.startswith(BASE)
        for start in (None, at(0)):
            new = unread(media_playlist(fields, BASE), Position(0, at(0)), at(60), start)
            assert all(one.start <= one.end for one in new)
