"""Audio and video files as transcribed turns."""

from collections.abc import Callable, Iterator
from pathlib import Path

from polarwatch.channels import source_of
from polarwatch.ingest.files.options import ReadOptions
from polarwatch.ingest.internet_archive import programme_in
from polarwatch.ingest.speech import Transcribe, speech_joiner, transcribe_file
from polarwatch.records import BadRecord, InputError, Record


def read_recording(
    path: Path,
    options: ReadOptions,
    transcribe: Transcribe | None,
    on_progress: Callable[[int], None],
) -> Iterator[Record]:
    """Raises InputError, after the turns that were heard before the fault."""
    programme = programme_in(path.name)
    source = programme.source if programme else options.source and source_of(options.source)
    start = programme.start if programme else options.start
    if not transcribe:
        raise InputError(f"{path}: is a recording. `polarwatch read` turns it into records.")
    if not (source and start):
        missing = [name for name, given in (("--source", source), ("--start", start)) if not given]
        raise InputError(
            f"{path}: the name does not give the channel and start time, as "
            f"CNNW_20160101_180000_Wolf.mp4 does. Pass {' and '.join(missing)}."
        )
    joiner = speech_joiner(source, (programme and programme.show) or options.show)
    joiner.medium = options.medium or joiner.medium
    try:
        with path.open("rb") as file:
            for cues in transcribe_file(file, start, transcribe):
                yield from (turn for cue in cues for turn in joiner.add_new(cue))
                on_progress(file.tell() if file.seekable() else 0)
    except BadRecord as error:
        yield from joiner.flush()
        raise InputError(f"{path}: {error}.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    yield from joiner.flush()
