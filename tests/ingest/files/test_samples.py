"""The real samples, against counts taken with other tools and phrases read in the files."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from polarwatch.ingest.cleaning import clean
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.repeats import without_repeats
from polarwatch.records import Record
from polarwatch.study import load_study

OPTIONS = ReadOptions(source="pbs", start=datetime(2020, 1, 1, tzinfo=UTC))


def samples(data, pattern):
    paths = sorted((data / "formats").glob(pattern))
    assert paths, f"no sample matches {pattern}"
    return paths


@pytest.fixture
def read(data):
    def read(pattern, options=OPTIONS):
        items = list(read_files(samples(data, pattern), options))
        assert all(isinstance(item, Record) for item in items)
        return items

    return read


def speech(records):
    return " ".join(" ".join(clean(record).text for record in records).split())


@pytest.mark.parametrize(
    ("pattern", "count", "phrase"),
    [
        ("gdelt/CNN.201506.csv", 91, "lead the global fight against climate change."),
        ("gdelt/FOXNEWS.201506.csv", 239, "global warming"),
        ("twitter_v1/list*", 2, "Coordinates: (15.57"),
        ("twitter_v1/rest*", 1, "python_twitter.egg-info/SOURCE"),
        ("twitter_v1/stream*", 1, "ClouData & Multiverse"),
        ("twitter_v1/user*", 20, "learn about Seattle"),
        ("twitter_v2/lookup*", 1, "Twitter Dev is back online!"),
        ("twitter_v2/search*", 100, "Our enemies are laughing at us."),
        ("twitter_v2/flattened*", 20, "Our enemies are laughing at us."),
        ("twitter_v2/filtered*", 7, "Brilliant night work."),
        ("bluesky/*", 18, "throwing off the old guards"),
        ("scc/pop-on.scc", 3, "Test ½ Caption"),
        ("scc/spanish*", 2, "¡Vámonos!"),
        ("scc/mix*", 3, "WE BELIEVE IN HELPING THE LOCAL NEIGHBORHOODS"),
        ("vtt/youtube*", 1, "this audiobook is in the public domain you can find the text"),
    ],
)
def test_sample_gives_its_known_count_and_phrase(read, pattern, count, phrase):
    records = read(pattern)
    assert len({record.id for record in records}) == len(records) == count
    assert phrase in speech(records)
    assert "://" not in speech(records)


def test_empty_samples_give_nothing(read):
    assert read("*/*Stossel*") == read("gdelt/CNN.200910.csv") == []


@pytest.mark.slow
def test_srt_turns_hold_every_word_of_the_files_in_order(read, data):
    for path in samples(data, "srt/*.cc[15].srt"):
        blocks = path.read_text(encoding="utf-8-sig").strip().split("\n\n")
        said = re.findall(r"\w+", " ".join(block.split("\n", 2)[2] for block in blocks))
        turns = read(f"srt/{path.name}", replace(OPTIONS, keep_commercials=True, source=None))
        joined = re.findall(r"\w+", " ".join(turn.text for turn in turns))
        remaining = iter(said)
        assert all(word in remaining for word in joined)
        assert len(joined) > 0.998 * len(said)  # a line shown twice running counts once
        assert len({turn.id for turn in turns}) == len(turns)


def test_real_programme_keeps_its_speech_and_loses_its_commercials(read):
    turns = read("srt/*OReilly*")
    assert {(turn.source, turn.show) for turn in turns} == {("foxnews", "The OReilly Factor")}
    assert "HELLO, EVERYONE, HAPPY NEW" in speech(turns)
    assert not re.search("CHANTIX|Subaru|>>|LAUGHTER", speech(turns))


@pytest.mark.slow
def test_webvtt_and_ttml_of_one_episode_agree_and_lose_nothing_as_commercials(read):
    turns = read("vtt/nova.vtt")
    assert turns == read("ttml/nova.xml")
    assert turns == read("vtt/nova.vtt", replace(OPTIONS, keep_commercials=True))
    assert "a sexy Einstein. What would I see if I rode" in speech(turns)
    assert not re.search(r" : |MAN:", speech(turns))


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("settings", [[], ["-real_time", "1"]])
@pytest.mark.slow
def test_ffmpegs_roll_up_gives_the_words_of_the_scc_file(read, data, tmp_path, settings):
    episode, copy = "scc/roll_up_full_episode.scc", tmp_path / "episode.srt"
    command = ["ffmpeg", "-v", "error", *settings, "-i", data / "formats" / episode, copy]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    assert speech(read_files([copy], OPTIONS)).replace("’", "'") == speech(read(episode))
    assert speech(read(episode)).count("THE THREE SPIRITS WERE RIGHT.") == 1


def counted(records, keyword, source):
    matcher = Matcher(load_study(keywords=[keyword], sides=[source, "other"]))
    mentions = [mention for record in records for mention in matcher.mentions(record)]
    return len(mentions), len(list(without_repeats(mentions)))


@pytest.mark.slow
def test_third_eye_is_read_whole_and_a_standing_chyron_counts_once(read):
    records = read("third_eye/*")
    assert len({(record.source, record.id) for record in records}) == len(records) == 11_890
    assert set(Counter(r.source for r in records)) == {"cnn", "foxnews", "msnbc", "bbcnews"}
    banner = "GSA TELLS BIDEN IT IS READY TO BEGIN TRANSITION"
    standing = [record for record in records if record.text == banner]
    assert len(standing) > 1
    assert counted(standing, "transition", "msnbc") == (len(standing), 1)


def test_retweets_of_one_tweet_count_once(read):
    records = read("twitter_v2/search*")
    [(text, copies)] = Counter(record.text for record in records).most_common(1)
    mentions, kept = counted([r for r in records if r.text == text], "obama", "twitter")
    assert copies > 1
    assert mentions == copies * kept > 0


def test_segment_aired_twice_counts_once(read):
    turns = read("srt/*Friends*")
    assert counted(turns, "might not come back", "foxnews") == (2, 1)
