"""Followed captions across rotations, restarts and clocks that reset."""

import zlib
from datetime import UTC, datetime, timedelta

import pytest

from polarwatch.ingest.feeds.captions import CaptionFile, CaptionPipe, Station
from polarwatch.ingest.feeds.feed import Progress, Wait
from polarwatch.ingest.feeds.segments import Segment
from polarwatch.records import InputError, Rejected

START = datetime(2020, 1, 1, tzinfo=UTC)
DAY = 86_400


def cues(**seconds):
    return "".join(
        f"{timedelta(0, second)},000 --> {timedelta(0, second + 1)},000\n{text}\n\n"
        for text, second in seconds.items()
    )


class Follower:
    """Keeps the cursor between runs, as the database does, and each cue's second after START."""

    def __init__(self, path):
        self.path, self.cursor, self.sent, self.rejected = path, None, [], b""

    def file(self, start=0):
        station = Station("cnn", start=START + timedelta(0, start))
        self.events = CaptionFile(station, self.path).read(self.cursor)
        self.go_on()

    def pipe(self, text, arrival=1000 * DAY):
        self.path.write_text(text)
        with self.path.open("rb") as file:
            station, now = Station("cnn", start=START), START + timedelta(0, arrival)
            self.events = CaptionPipe(station, file.fileno(), lambda: now).read(self.cursor)
            self.go_on()

    def go_on(self):
        for event in self.events:
            match event:
                case Wait():
                    return
                case Progress():
                    self.cursor = event.cursor or self.cursor
                case Segment():
                    self.sent.append((event.text, (event.time - START).total_seconds()))
                case Rejected():
                    self.rejected += event.content

    def has_sent(self, **seconds):
        return self.sent == list(seconds.items())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "today.srt"


@pytest.fixture
def follower(path):
    return Follower(path)


@pytest.mark.parametrize("second", [1, 30, 5000])
@pytest.mark.parametrize("blank_lines", ["\n\n", "\n"])
def test_next_days_file_waits_for_its_own_start(follower, path, second, blank_lines):
    path.write_text(cues(A=1, B=9).replace("\n\n", blank_lines))
    follower.file()
    path.write_text(cues(C=second, D=second + 1))
    for _ in range(2):
        with pytest.raises(InputError, match="its own --start"):
            follower.file()
    follower.file(start=DAY)
    assert follower.has_sent(A=1, B=9, C=DAY + second, D=DAY + second + 1)


@pytest.mark.parametrize("longer", [{}, {"E": 20, "F": 30}])
def test_file_overwritten_in_place_loses_no_cue(follower, path, longer):
    path.write_text(cues(A=1, B=9))
    follower.file()
    path.write_text(cues(C=1, D=9, **longer))
    with pytest.raises(InputError, match="its own --start"):
        follower.go_on()
    follower.file(start=DAY)
    later = {text: DAY + second for text, second in longer.items()}
    assert follower.has_sent(A=1, B=9, C=DAY + 1, D=DAY + 9, **later)


def test_file_written_again_with_more_cues_goes_on(follower, path):
    path.write_text(cues(A=1, B=9))
    follower.file()
    path.write_text("")
    follower.go_on()
    path.write_text(cues(A=1, B=9, C=12))
    follower.go_on()
    assert follower.has_sent(A=1, B=9, C=12)


def test_rotated_file_is_read_to_its_end_and_a_clock_that_runs_on_keeps_its_start(follower, path):
    path.write_text(cues(A=3600))
    follower.file()
    with path.rename(path.with_name("old.srt")).open("a") as old:
        follower.go_on()
        old.write(cues(B=3605).strip())
    path.write_text(cues(C=3610))
    follower.go_on()
    assert follower.has_sent(A=3600, B=3605, C=3610)


def test_cursor_of_the_first_release_resumes_its_file_and_knows_another(follower, path):
    read = cues(A=1, B=9).encode()
    released = f"{len(read)} {zlib.crc32(read)} 2020-01-01T00:00:09+00:00"
    path.write_text(cues(A=1, B=9, C=12))
    follower.cursor = released
    follower.file()
    path.write_text(cues(D=1))
    follower.cursor = released
    with pytest.raises(InputError, match="its own --start"):
        follower.file()
    follower.file(start=DAY)
    assert follower.has_sent(C=12, D=DAY + 1)


def test_clock_that_resets_while_a_file_is_not_followed_is_noticed(follower, path):
    path.write_text(cues(A=600, B=602))
    follower.file()
    path.write_text(cues(A=600, B=602, C=0))
    follower.file()
    path.write_text(cues(A=600, B=602, C=0, D=2))
    with pytest.raises(InputError, match="goes back from 0:10:02 to 0:00:00"):
        follower.file()
    follower.file(start=700)
    assert follower.has_sent(A=600, B=602, C=700, D=702)


def test_one_mistyped_time_stops_nothing(follower):
    follower.pipe(cues(A=600, B=602, C=4, D=606, E=4208, F=610, G=612, H=0))
    assert follower.has_sent(A=600, B=602, C=606, D=606, E=4208, F=610, G=612, H=612)


def test_live_pipe_is_dated_by_arrival_once_its_clock_resets_and_after_a_restart(follower):
    follower.pipe(cues(A=3600, B=3602, C=0, D=2, E=5), arrival=3650)
    follower.pipe(cues(F=1, G=3), arrival=DAY)
    assert follower.has_sent(A=3600, B=3602, C=3648, D=3650, E=3653, F=DAY, G=DAY + 2)


def test_piped_recording_stops_where_its_clock_resets_and_keeps_what_it_took(follower):
    with pytest.raises(InputError, match="its own --start"):
        follower.pipe(cues(A=3600, B=3602, C=0, D=2, E=5))
    assert follower.has_sent(A=3600, B=3602)
    assert follower.rejected == b"0:00:00 C\n0:00:02 D\n0:00:05 E\n"


def test_start_of_a_piped_recording_serves_again_for_it_but_not_for_another(follower):
    for _ in range(2):
        follower.sent = []
        follower.pipe(cues(HELLO=1, A=9))
    with pytest.raises(InputError, match="Pass the start of these"):
        follower.pipe(cues(HELLO=1, B=9))
    assert follower.has_sent(HELLO=1, A=9)
