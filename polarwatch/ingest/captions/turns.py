"""Join caption cues into speaker turns, so that a phrase split over two cues is found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from polarwatch.ingest.captions.commercials import BreakFilter
from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.captions.rolling import GROWING, Change, Rolling
from polarwatch.ingest.captions.speakers import LEADING_LABEL, Speakers, without_name
from polarwatch.ingest.internet_archive import content_id
from polarwatch.records import CLOCK_SKEW, EARLIEST_TIME, BadRecord, Record

PAUSE = timedelta(seconds=5)  # ends a turn after a full sentence
SILENCE = timedelta(seconds=20)  # ends any turn; live captioners stall for less
LONGEST_CUE = timedelta(seconds=10)  # a cue may stay on the screen long after its words are said
LONG_TURN = 1000  # characters, about a minute of speech: the turn ends with its sentence
MAX_TURN = 4000  # characters: the turn ends with its line, as some captions have no full stops
MAX_SIMULTANEOUS = 100  # cues with the same start that are remembered, to detect replays

_PIECE = re.compile(r"\n|(?<!>)(?=>>)")  # a line, or one speaker's part of it
_SPEAKER_LABEL = re.compile(r"- ?[^\W\d]|[A-Z][\w.'-]*( [A-Z0-9][\w.'-]*){0,2}:( |$)")
_SENTENCE_END = re.compile(r"""([.?!]["'”’]?|[\])♪])$""")


@dataclass(slots=True)
class Joiner:
    """One channel's cues in, in order of time, and its finished turns out. It does no I/O.

    The same cues give the same records and ids, however often the joiner is saved and loaded
    between them. A cue that was added before, or starts before the latest, is ignored.
    The fields are saved in the database as JSON, so their names must not change.
    """

    source: str
    show: str | None = None  # may be changed between cues; a turn has the show of its first
    medium: str = "broadcast"
    breaks: BreakFilter | None = field(default_factory=BreakFilter)  # None keeps commercials
    rolls_up: bool = True  # whether a cue may show the last one's lines again

    latest: Cue | None = None
    latest_ids: list[str] = field(default_factory=list)  # of the cues that start when it does
    screen: list[str] = field(default_factory=list)  # the lines last shown
    rolling: Rolling = field(default_factory=Rolling)
    last_line: str = ""  # the last that was new; the next cue may lengthen it

    text: str = ""  # of the open turn
    start: datetime | None = None
    ordinal: int = 0  # among the turns with that start
    turn_show: str | None = None
    spoken_until: datetime | None = None
    speakers: Speakers = field(default_factory=Speakers)

    def add(self, cue: Cue) -> list[Record]:
        """Take the next cue. One with an impossible time raises BadRecord, and changes nothing."""
        if not EARLIEST_TIME <= cue.start <= datetime.now(UTC) + CLOCK_SKEW:
            raise BadRecord(f"time: {cue.start.isoformat()} is in the future or the distant past")
        lines = [" ".join(words) for line in cue.text.splitlines() if (words := line.split())]
        if not lines or self.has_passed(cue):
            return []
        if self.latest and cue.start == self.latest.start:
            self.latest_ids.append(content_id(cue.start, self.latest.text))
            del self.latest_ids[:-MAX_SIMULTANEOUS]
        else:
            self.latest_ids.clear()
        change = self._change(cue, lines) if self.rolls_up else Change(lines)
        self.latest = cue
        end, fresh = min(cue.end, cue.start + LONGEST_CUE), change.lines
        if change.added or change.erased:
            added, *others = _PIECE.split(change.added)
            if self._amend(change.erased, Cue(cue.start, end, added.rstrip())):
                fresh = [*others, *fresh]
            else:
                fresh = [change.added, *fresh]
        turns = []
        for part in filter(None, map(str.strip, _PIECE.split("\n".join(fresh)))):
            piece, self.last_line = Cue(cue.start, end, part), part
            kept = self.breaks.add(piece, rolled_up=change.is_continued) if self.breaks else [piece]
            turns += self._join(kept)
        return turns

    def add_new(self, cue: Cue) -> Iterator[Record]:
        """Like `add`, for a cue that is known not to be a replay: it is kept even if out of order.

        One that is slightly early takes the latest cue's time. An earlier one starts a new turn.
        """
        if self.latest and cue.start < self.latest.start:
            if self.latest.start - cue.start < PAUSE:
                cue = replace(cue, start=self.latest.start)
            else:
                yield from self.flush()
                self.latest = None
        yield from self.add(cue)

    def flush(self) -> list[Record]:
        """End the open turn, as the captions have ended. Cues may still be added afterwards."""
        return self._join(self.breaks.flush() if self.breaks else []) + self._close()

    def has_passed(self, cue: Cue) -> bool:
        """Whether `add` would ignore this cue, as replayed or out of order."""
        if self.latest is None or cue.start > self.latest.start:
            return False
        if cue.start < self.latest.start or cue.text == self.latest.text:
            return True
        return content_id(cue.start, cue.text) in self.latest_ids

    def dump(self) -> str:
        """The whole state as JSON, under a kilobyte or two except during a break."""
        return _JSON.dump_json(self).decode()

    @staticmethod
    def load(state: str) -> "Joiner":
        return _JSON.validate_json(state)

    def _change(self, cue: Cue, lines: list[str]) -> Change:
        latest = self.latest or cue
        if len(lines) == 1 and cue.start - latest.end > PAUSE and self.rolling.growth < GROWING:
            self.screen = []  # a line repeated after a pause is new speech
        if self.rolling.is_old_row(lines, is_new_screen=cue.start != latest.start):
            return Change([])
        screen, self.screen = self.screen, lines
        label = LEADING_LABEL.match(lines[0])
        if label and len(screen) > 1 and screen[0].startswith(label[0]):
            rest = [lines[0][label.end() :], *lines[1:]]
            if rest[0] in screen[1:]:  # the label stays on top while the lines roll up under it
                lines = rest
        return self.rolling.change(screen, lines, cue.start - latest.start)

    def _amend(self, erased: str, added: Cue) -> bool:
        """Change the end of the last line. False if its turn has ended, or has to end now."""
        is_held = bool(self.breaks and self.breaks.held)
        is_open = is_held or (self.text and self.text.endswith(erased))
        is_whole = self.last_line.endswith(erased) and len(self.last_line) < MAX_TURN
        if not (is_open and is_whole):
            return False
        self.last_line = self.last_line.removesuffix(erased) + added.text
        if self.breaks:
            self.breaks.amend(replace(added, text=self.last_line))
        if not is_held:
            self.text, self.spoken_until = self.text.removesuffix(erased) + added.text, added.end
        return True

    def _join(self, pieces: list[Cue]) -> list[Record]:
        turns = []
        for piece in pieces:
            pause = piece.start - (self.spoken_until or piece.start)
            speaker = self.speakers.current
            is_new, first_words, next_words = self.speakers.follow(piece)
            if speaker and is_new is not None:  # only now may the turn's own label prove to be one
                self.text = without_name(self.text, speaker)
            if self.text and (is_new or self._ends_before(next_words, pause)):
                turns += self._close()
            self._extend(next_words if self.text else first_words, piece.start)
            self.spoken_until = piece.end
        return turns

    def _ends_before(self, words: str, pause: timedelta) -> bool:
        if words.startswith(">>") or pause >= SILENCE or len(self.text) >= MAX_TURN:
            return True
        may_end = pause >= PAUSE or len(self.text) >= LONG_TURN or _SPEAKER_LABEL.match(words)
        return bool(may_end and _SENTENCE_END.search(self.text[-2:]))

    def _extend(self, words: str, time: datetime) -> None:
        if self.text:
            self.text += f" {words}".rstrip()
        else:
            self.ordinal = self.ordinal + 1 if time == self.start else 0
            self.text, self.start, self.turn_show = words.rstrip(), time, self.show

    def _close(self) -> list[Record]:
        text, self.text = self.text, ""
        if not self.start or not text.strip("> "):
            return []
        fields = {
            "id": content_id(self.start, self.ordinal, text),
            "time": self.start,
            "medium": self.medium,
            "source": self.source,
            "show": self.turn_show,
            "text": text,
        }
        return [Record.from_fields(fields)]


_JSON = TypeAdapter(Joiner)
