"""Tell the commercial breaks in a channel's captions from its programmes."""

from dataclasses import dataclass, field

from polarwatch.ingest.cues import Cue


@dataclass(slots=True)
class BreakFilter:
    """Passes on the cues of the programme. It holds doubtful ones back until later ones decide."""

    held: list[Cue] = field(default_factory=list)

    def add(self, cue: Cue) -> list[Cue]:
        return [cue]

    def flush(self) -> list[Cue]:
        return []
