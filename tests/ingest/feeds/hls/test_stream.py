"""Following subtitles from a server on this machine."""

from datetime import UTC, datetime

import pytest
from broadcast import ROLL_OVER, START, Broadcast, Follower, at, webvtt_chunks
from hypothesis import given, settings
from hypothesis import strategies as st
from website import Page, Website

from polarwatch.ingest.feeds.captions import Station
from polarwatch.ingest.feeds.hls.captions import CaptionTrack
from polarwatch.ingest.feeds.hls.stream import Stream
from polarwatch.records import InputError

CUES = [(1 + 2.5 * n, 3.5 + 2.5 * n, f"line {n}") for n in range(24)]  # ten chunks
LINES, TIMES = [text for _, _, text in CUES], [start for start, _, _ in CUES]
CHUNKS = webvtt_chunks(CUES)
MASTER = b"""#EXTM3U
#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",LANGUAGE="en",URI="live.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=1,SUBTITLES="s"
video.m3u8"""


def stream(live, start=None, url=None):
    return Stream(url or live.url, CaptionTrack(Station("cnn", start=start)), live.now)


def recording(site, chunks=CHUNKS, **options):
    live = Broadcast(site, chunks, window=len(chunks), aired=len(chunks), **options)
    live.air()
    return live


def followed(live, start=None, url=None):
    follower = Follower()
    assert follower.follow(stream(live, start, url), live.air)
    return follower


def lines_in(*spans):
    return [text for start, _, text in CUES if any(a <= start < b for a, b in spans)]


@settings(max_examples=20)
@given(
    style=st.sampled_from(["whole", "cut", "local"]),
    dated=st.booleans(),
    ticks=st.sampled_from([0, ROLL_OVER - 20 * 90_000]),
    deaths=st.lists(st.integers(1, 25), max_size=4),
)
def test_each_cue_comes_once_at_its_time_wherever_follow_is_killed(style, dated, ticks, deaths):
    with Website() as site:
        live = Broadcast(site, webvtt_chunks(CUES, 6, style, ticks), dated=dated)
        follower = Follower()
        for die_after in [*deaths, None]:
            follower.follow(stream(live), live.air, die_after)
    assert (follower.texts, follower.outages, follower.rejects) == (LINES, [], [])
    assert follower.seconds == pytest.approx(TIMES, abs=0.002)


@pytest.mark.parametrize("hours", [0, 473_000])
def test_clock_is_found_when_joining_midway_and_again_after_a_jump(site, hours):
    def shifted(seconds):
        return webvtt_chunks([(a + seconds, b + seconds, text) for a, b, text in CUES])

    chunks = [*shifted(600)[100:105], *CHUNKS[5:]]
    chunks = [chunk.replace(b"\n00:", b"\n%02d:" % hours) for chunk in chunks]
    chunks = [chunk.replace(b"> 00:", b"> %02d:" % hours) for chunk in chunks]
    for tags in ({}, {5: "#EXT-X-DISCONTINUITY"}):
        site.pages.clear()
        follower = followed(Broadcast(site, chunks, tags=tags))
        assert list(dict.fromkeys(follower.texts)) == LINES
        times = dict(zip(reversed(follower.texts), reversed(follower.seconds), strict=True))
        errors = [abs(times[line] - time) for line, time in zip(LINES, TIMES, strict=True)]
        assert max(errors) <= 2.5  # from one cue to the next
        assert max(errors[-5:]) <= 1


@pytest.mark.parametrize("dated", [True, False])
def test_what_left_the_playlist_is_an_outage(site, dated, caplog):
    live, follower = Broadcast(site, CHUNKS, window=2, aired=2, dated=dated), Follower()
    follower.follow(stream(live), die_after=13)
    live.air(5)
    follower.follow(stream(live), live.air)
    assert follower.outages == [(at(12), at(30))]
    assert follower.texts == lines_in((0, 12), (28, 60))
    assert "skipped 2020-01-01 00:00:12 to 2020-01-01 00:00:30 UTC" in caplog.text


@pytest.mark.parametrize("dated", [True, False])
def test_stale_copy_of_the_playlist_adds_nothing(site, dated):
    live, steps = Broadcast(site, CHUNKS, window=2, dated=dated), iter([1, 1, 1, -3, 4])

    def step():
        live.air(next(steps, 1))

    follower = Follower()
    follower.follow(stream(live), step)
    assert (follower.texts, follower.outages) == (LINES, [])


@pytest.mark.parametrize("dated", [True, False])
def test_server_that_starts_its_numbers_again_is_followed_on(site, dated):
    live = Broadcast(site, CHUNKS[:4], aired=4, first_number=500, dated=dated)
    follower = Follower()
    follower.follow(stream(live), die_after=22)
    live = Broadcast(site, CHUNKS[6:], start=at(36), dated=dated)
    follower.follow(stream(live), live.air)
    assert follower.texts == lines_in((0, 24), (36, 60))
    assert follower.outages == [(at(24), at(36))]


def test_stall_of_a_stream_without_dates_is_an_outage(site):
    live = Broadcast(site, CHUNKS, dated=False)

    def step():
        live.start = at(300) if live.aired >= 2 else START
        live.air()

    follower = Follower()
    follower.follow(stream(live), step)
    assert (follower.texts, follower.outages) == (LINES, [(at(12), at(312))])


def test_dates_that_step_back_lose_nothing(site):
    step_back = {5: f"#EXT-X-PROGRAM-DATE-TIME:{at(-3600).isoformat()}"}
    assert set(followed(Broadcast(site, CHUNKS, tags=step_back)).texts) == set(LINES)


@pytest.mark.parametrize("year", [1970, 2999])
def test_dates_that_cannot_be_true_give_way_to_the_clock(site, year):
    live = Broadcast(site, CHUNKS, start=datetime(year, 1, 1, tzinfo=UTC))
    feed = Stream(live.url, CaptionTrack(Station("cnn")), lambda: at(live.aired * 6))
    follower = Follower()
    follower.follow(feed, live.air)
    assert follower.seconds == pytest.approx(TIMES)


def test_recording_without_dates_needs_its_own_start_and_counts_once(site):
    live = recording(site, dated=False)
    with pytest.raises(InputError, match="Pass --start"):
        followed(live)
    with pytest.raises(InputError, match="would end in the future"):
        followed(live, at(7200))
    follower = followed(live, at(-60))
    assert follower.seconds == pytest.approx([time - 60 for time in TIMES])

    follower.sent.clear()
    follower.follow(stream(live, at(-60)))
    assert follower.texts == []
    other = recording(site, dated=False, path="/other.m3u8")
    with pytest.raises(InputError, match="Another stream was followed with this --start"):
        follower.follow(stream(other, at(-60)))
    follower.follow(stream(other, at(-600)))
    assert follower.texts == LINES


def test_older_recording_is_read_after_a_newer_one(site):
    follower = followed(recording(site))
    follower.follow(stream(recording(site, start=at(-86_400), path="/older.m3u8")))
    assert follower.texts == LINES * 2


@pytest.mark.parametrize("aired", [1, 10])
def test_subtitles_without_dates_take_those_of_the_video(site, aired):
    site.pages["/master.m3u8"] = MASTER
    both = [
        Broadcast(site, CHUNKS, window=10, aired=aired, dated=dated, path=path)
        for dated, path in [(False, "/live.m3u8"), (True, "/video.m3u8")]
    ]

    def step():
        for one in both:
            one.air()

    step()
    follower = Follower()
    follower.follow(Stream(site.url("/master.m3u8"), CaptionTrack(Station("cnn"))), step)
    assert follower.seconds == pytest.approx(TIMES)
    assert not [path for path, *_ in site.requests if path.startswith("/video.m3u8.")]


def test_chunk_that_fails_is_tried_again_and_then_skipped_as_an_outage(site):
    live = recording(site)
    site.pages["/live.m3u8.2"] = Page(status=503)
    site.pages["/live.m3u8.5"] = Page(status=404)
    site.pages["/live.m3u8.8"] = b"<html>"
    follower = Follower()
    follower.follow(stream(live), lambda: site.pages.update({"/live.m3u8.2": CHUNKS[2]}))
    assert follower.drops == ["HTTP 503", *["HTTP 404 for a chunk"] * 3]
    assert follower.outages == [(at(30), at(36)), (at(48), at(54))]
    assert follower.texts == lines_in((0, 30), (36, 48), (53, 60))
    assert follower.rejects[0] == "skipped the chunk at 2020-01-01 00:00:30 UTC: HTTP 404"
    assert "00:00:48 UTC: not audio or video" in follower.rejects[1]


def test_ten_minutes_without_captions_start_an_outage(site, caplog):
    chunks = webvtt_chunks([(1, 2, "before"), (1501, 1502, "after")], length=300)
    follower = followed(recording(site, chunks, length=300))
    assert (follower.texts, follower.outages) == (["before", "after"], [(at(900), at(1500))])
    assert "no captions in 900 s" in caplog.text


def test_byte_ranges_are_read_whether_or_not_the_server_obeys_them(site):
    first, second = map(len, CHUNKS[:2])
    site.pages["/live.m3u8"] = (
        f"#EXTM3U\n#EXT-X-PROGRAM-DATE-TIME:{START.isoformat()}\n"
        f"#EXTINF:6,\n#EXT-X-BYTERANGE:{first}@3\nall\n"
        f"#EXTINF:6,\n#EXT-X-BYTERANGE:{second}\nall\n#EXT-X-ENDLIST"
    ).encode()
    for page, expected in [(b"..." + b"".join(CHUNKS), 12), (Page(CHUNKS[0], 206), 6)]:
        site.pages["/all"], follower = page, Follower()
        follower.follow(Stream(site.url("/live.m3u8"), CaptionTrack(Station("cnn"))))
        assert follower.texts == lines_in((0, expected))
    assert site.requests[-1][1]["Range"] == f"bytes={3 + first}-{2 + first + second}"


def test_links_reach_neither_another_private_address_nor_a_file(site, tmp_path):
    (tmp_path / "secret.vtt").write_bytes(CHUNKS[0])
    with Website({"/a": CHUNKS[0]}) as other:
        site.pages["/moved"] = Page(status=302, headers={"Location": other.url("/a")})
        links = [other.url("/a"), "moved", (tmp_path / "secret.vtt").as_uri(), "http://[bad"]
        live = recording(site)
        chunks = "".join(f"#EXTINF:6,\n{link}\n" for link in links)
        chunks += f'#EXT-X-MAP:URI="{other.url("/a")}"\n#EXTINF:6,\nlive.m3u8.0\n'
        site.pages[live.path] = f"#EXTM3U\n{chunks}#EXT-X-ENDLIST".encode()
        follower = Follower()
        with pytest.raises(InputError, match="No chunk of the stream could be read"):
            follower.follow(stream(live, START))
        assert (len(follower.rejects), follower.texts) == (5, [])

        site.pages[live.path] = MASTER.replace(b"live.m3u8", other.url("/a").encode())
        with pytest.raises(InputError, match="a private address"):
            follower.follow(stream(live))
        assert other.connections == 0


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (b"<html>", "not an HLS playlist. .*yt-dlp"),
        (Page(status=403), "HTTP 403. The address may have expired"),
        (b'#EXTM3U\n#EXT-X-KEY:METHOD=AES-128,URI="k"\n#EXTINF:6,\na', "encrypted"),
    ],
)
def test_address_that_cannot_work_is_named_without_its_token(site, page, message):
    site.pages["/a?token=s3cret"] = page
    with pytest.raises(InputError, match=message) as error:
        Follower().follow(Stream(site.url("/a?token=s3cret"), CaptionTrack(Station("cnn"))))
    assert "s3cret" not in str(error.value)


def test_error_page_in_place_of_a_working_playlist_is_waited_out(site):
    live, follower = Broadcast(site, CHUNKS), Follower()

    def step():
        live.air()
        if live.aired == 3:
            site.pages[live.path] = b"<html>"

    follower.follow(stream(live), step)
    assert (follower.texts, follower.drops) == (LINES, ["not an HLS playlist"])
