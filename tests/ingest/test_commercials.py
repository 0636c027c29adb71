"""Precision and recall on real captions. `pytest -s` prints the figures in docs/files.md."""

from datetime import UTC, datetime

import pytest

from polarwatch.ingest.captions.commercials import BreakFilter
from polarwatch.ingest.captions.cues import Cue, parse_cue

# Model-labelled from the full text, after the rule was fixed on the other four programmes: the
# first and last number of each run of cues that hold nothing but a commercial.
COMMERCIALS = {
    "MSNBCW_20160101_000000_Hardball": "332-352 613-616 842-917 1090-1159 1305-1371",
    "CNNW_20170101_140000_State_of_the_Union": "323-371 689-703 955-973 1305-1359 1484-1498",
    "FOXNEWSW_20170101_190000_Fox_News_Sunday": "326-337 549-552 735-750",
}


def dropped_cues(path):
    breaks, numbers, kept = BreakFilter(), {}, []
    blocks = path.read_text(encoding="utf-8-sig").strip().split("\n\n")
    for number, block in enumerate(blocks, 1):
        cue = parse_cue(block, datetime(2016, 1, 1, tzinfo=UTC))
        for text in cue.text.splitlines():
            numbers[line := Cue(cue.start, cue.end, text.strip())] = number
            kept += breaks.add(line)
    return set(numbers.values()) - {numbers[line] for line in kept + breaks.flush()}


@pytest.mark.parametrize(
    ("programme", "least_recall"), list(zip(COMMERCIALS, (0.45, 1, 1), strict=True))
)
def test_only_commercials_are_dropped_from_unseen_programmes(data, programme, least_recall):
    [path] = (data / "formats/srt").glob(f"{programme}*")
    runs = (map(int, run.split("-")) for run in COMMERCIALS[programme].split())
    labelled = {number for first, last in runs for number in range(first, last + 1)}
    dropped = dropped_cues(path)
    print(f"{len(labelled)} labelled, {len(dropped)} dropped, {len(labelled & dropped)} both")
    assert dropped <= labelled
    assert len(dropped) / len(labelled) >= least_recall
