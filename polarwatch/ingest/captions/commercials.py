"""Tell the commercial breaks in a channel's captions from its programmes.

News is captioned live, mostly in capitals, with `>>` before each speaker. Commercials bring
captions of their own, mostly in mixed case and unmarked, or none, which leaves silence. No single
sign is proof, so speech is kept when in doubt. Captions without `>>` are never touched.
"""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime

from polarwatch.ingest.captions.cues import Cue

# All in seconds.
SPOT_PAUSE = 5  # separates two spots; a live captioner seldom stalls so long
QUIET = 20  # silence that, with a change of case, makes a break
LONG_QUIET = 60  # silence that makes a break by itself
LONGEST_SPOT = 90  # longer unbroken speech in the programme's case is not a commercial
LONGEST_BREAK = 360  # anything longer is a programme captioned in another style

CASE_WINDOW = 10  # lines over which the programme's letter case is averaged
MAX_HELD = 1000  # lines, whatever their times say; a break has 200 at most

_SPEAKER_MARK = re.compile(r">>>|>> |>>$|>>[^a-z]*$")  # commercials write ">>Perfect."
_NOT_SPOKEN = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|^[> ]*\w+( \w+)?:")
_SALES_TALK = re.compile(
    r"\b(call (now|today)|(ask|tell|call) your doctor|side effects|save up to|free (quote|trial)"
    r"|limited time|1-8\d\d-)|\w\.(com|org)\b|[®™]",
    re.IGNORECASE,
)


@dataclass(slots=True)
class _Spot:
    """A run of lines in one letter case, without a pause. It may be one commercial."""

    lines: list[Cue]
    pause: float  # before it
    in_capitals: bool | None


@dataclass(slots=True)
class BreakFilter:
    """Passes on the programme's lines. Doubtful ones are held until the next `>>` settles them.

    The fields are saved in the database as part of a `Joiner`, so their names must not change.
    """

    held: list[_Spot] = field(default_factory=list)
    silence: float = 0  # the total of the pauses since the last `>>`
    until: datetime | None = None  # the end of the last line
    marked: bool | None = None  # whether the programme marks its speakers; None at first
    capitals: float | None = None  # the share of its recent lines that are in capitals
    speaker_in_capitals: bool | None = None
    dropped_words: int = 0

    def add(self, line: Cue, *, rolled_up: bool = False) -> list[Cue]:
        """Take one line, which has `>>` at its start or not at all.

        `rolled_up` says that the line before it is still on the screen. A break clears the screen,
        so a silence between the two was none.
        """
        pause = (line.start - (self.until or line.start)).total_seconds()
        if rolled_up and not self.held:
            pause = 0
        self.until = line.end
        self.silence += pause if pause >= SPOT_PAUSE else 0
        case = _in_capitals(line.text)
        if _SPEAKER_MARK.match(line.text):
            if not self.marked:
                self.marked, self.speaker_in_capitals = True, case
            kept = self._decide(pause) if self.held else []
            self.silence, self.speaker_in_capitals = 0, None
            return [*kept, self._pass(line, case)]
        unexpected = case is False and (self.marked is None or self._expects_capitals())
        if not (self.held or unexpected or (self.marked and pause >= SPOT_PAUSE)):
            return [self._pass(line, case)]
        return self._hold(line, pause, case)

    def amend(self, line: Cue) -> None:
        """The last line has grown, and now reads so. If it was held, it stays held."""
        self.until, case = line.end, _in_capitals(line.text)
        if not self.held:
            self._pass(line, case)
            return
        spot = self.held[-1]
        spot.lines[-1] = replace(line, start=spot.lines[-1].start)
        spot.in_capitals = case if spot.in_capitals is None else spot.in_capitals

    def flush(self) -> list[Cue]:
        """Decide on what is held, as no more lines are coming for now."""
        return self._decide(0)

    def _expects_capitals(self) -> bool:
        if not self.marked or self.speaker_in_capitals is False:
            return False
        return bool(self.speaker_in_capitals) if self.capitals is None else self.capitals > 0.5

    def _pass(self, line: Cue, case: bool | None) -> Cue:
        if case is not None:
            share = case if self.capitals is None else self.capitals
            self.capitals = share + (case - share) / CASE_WINDOW
            if self.speaker_in_capitals is None:
                self.speaker_in_capitals = case
        return line

    def _hold(self, line: Cue, pause: float, case: bool | None) -> list[Cue]:
        spot = self.held[-1] if self.held else None
        if not spot or pause >= SPOT_PAUSE or {case, spot.in_capitals} == {True, False}:
            self.held.append(spot := _Spot([], pause, case))
        spot.lines.append(line)
        spot.in_capitals = spot.in_capitals if case is None else case
        too_many = sum(len(one.lines) for one in self.held) > MAX_HELD
        if too_many or _seconds(self.held[0], line) > LONGEST_BREAK:
            self.marked, self.capitals = False, None
            return self._decide(0)
        if self.marked and not self._is_other_case(spot) and _seconds(spot, line) > LONGEST_SPOT:
            kept, self.silence = self._decide(0), 0
            return kept
        return []

    def _is_other_case(self, spot: _Spot) -> bool:
        return spot.in_capitals is False and self._expects_capitals()

    def _decide(self, last_pause: float) -> list[Cue]:
        """Drop everything from the first held spot that is a commercial to the last."""
        spots, self.held = self.held, []
        sells = [bool(_SALES_TALK.search(" ".join(c.text for c in s.lines))) for s in spots]
        other_case = [self._is_other_case(spot) for spot in spots]
        pauses = [*(spot.pause for spot in spots), last_pause]
        commercials = []
        for index, spot in enumerate(spots if self.marked else ()):
            before, after = pauses[index : index + 2]
            if other_case[index]:
                is_commercial = self.silence >= QUIET or any(sells)
            elif sells[index]:
                is_commercial = min(before, after) >= SPOT_PAUSE and self.silence >= QUIET
            elif spot.in_capitals is False:  # where speech is in mixed case, silence proves nothing
                is_commercial = False
            else:
                ends_apart = after >= 2 * SPOT_PAUSE or any(other_case[index:])
                is_commercial = before >= QUIET and ends_apart and self.silence >= LONG_QUIET
            if is_commercial:
                commercials.append(index)
        if commercials:
            dropped = slice(commercials[0], commercials[-1] + 1)
            self.dropped_words += sum(len(c.text.split()) for s in spots[dropped] for c in s.lines)
            del spots[dropped]
        return [line for spot in spots for line in spot.lines]


def _seconds(spot: _Spot, line: Cue) -> float:
    return (line.start - spot.lines[0].start).total_seconds()


def _in_capitals(text: str) -> bool | None:
    """None for a line that shows no letter case, such as "♪", "OK." or ">> Reporter:"."""
    if ":" in text or "[" in text or "(" in text:
        text = _NOT_SPOKEN.sub("", text)
    if text.isupper():
        return True if len(text) > len(">> U.S.A.") else None
    return False if sum(map(str.islower, text)) > max(2, sum(map(str.isupper, text))) else None
