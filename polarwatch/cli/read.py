import sys

from polarwatch.cli.options import KeywordOption, SidesOption, StudyOption, chosen_study
from polarwatch.cli.reading import Reading, reads_files
from polarwatch.ingest.matching import Matcher
from polarwatch.study import load_study


@reads_files
def read(
    reading: Reading,
    study_file: StudyOption = None,
    keyword: KeywordOption = None,
    sides: SidesOption = None,
) -> None:
    """Print every record in files as JSON Lines, after cleaning."""
    study = chosen_study(study_file, keyword, sides) or load_study()
    matcher = Matcher(study)
    reading.shows_progress = not sys.stdout.isatty()
    for record, _ in reading.records(matcher):
        cleaned = matcher.clean(record)
        if cleaned.text or cleaned.deleted:
            sys.stdout.buffer.write(cleaned.encode() + b"\n")
    sys.stdout.flush()
