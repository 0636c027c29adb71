"""The cache's file: what it holds, and what damage to it can do."""

import os
import pickle
import resource
import sqlite3
from contextlib import closing
from random import Random

import pytest
from diskcache.core import MODE_PICKLE
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.offline.cache import OutputCache, cache_folder
from polarwatch.records import InputError

ANSWERS = {f"text {number}": Random(number).randbytes(3072) for number in range(40)}


@pytest.fixture
def file(tmp_path, monkeypatch):
    """A cache that holds `ANSWERS`."""
    monkeypatch.setenv("POLARWATCH_HOME", str(tmp_path / "home"))
    OutputCache().put("model", ANSWERS)
    return cache_folder() / "cache.db"


def stored():
    return OutputCache().get("model", ANSWERS)


def execute(file, sql, *parameters):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(sql, parameters)


def forget(*arguments):
    return CliRunner().invoke(app, ["forget", *arguments], catch_exceptions=False)


def test_answers_are_found_only_under_their_model(file):
    assert stored() == ANSWERS
    assert OutputCache().get("another model", ANSWERS) == {}


def test_the_file_holds_no_text_of_a_question(file):
    content = file.read_bytes()
    assert stored() == ANSWERS
    assert not [question for question in ANSWERS if question.encode() in content]


def test_only_the_owner_can_read_it_whatever_the_umask(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARWATCH_HOME", str(home := tmp_path / "home"))
    umask = os.umask(0)
    try:
        OutputCache().put("model", ANSWERS)
    finally:
        os.umask(umask)
    modes = {path.name: path.stat().st_mode & 0o777 for path in [home, *home.rglob("*")]}
    assert modes == {"home": 0o700, "analysis-cache": 0o700, "cache.db": 0o600}


def test_oldest_entries_go_when_the_limit_is_reached(file, monkeypatch):
    monkeypatch.setenv("POLARWATCH_ANALYSIS_CACHE_MB", "1")
    newer = dict.fromkeys(range(400), bytes(3072))
    OutputCache().put("model", newer)
    assert 900_000 < sum(one.stat().st_size for one in file.parent.iterdir()) <= 1_000_000
    kept = list(OutputCache().get("model", [*ANSWERS, *newer]))
    assert kept == list(newer)[-len(kept) :]


def test_limit_of_zero_reads_and_writes_nothing_and_a_wrong_one_is_named(file, monkeypatch):
    content = file.read_bytes()
    monkeypatch.setenv("POLARWATCH_ANALYSIS_CACHE_MB", "0")
    OutputCache().put("model", {"new": b"answer"})
    assert (stored(), file.read_bytes()) == ({}, content)
    monkeypatch.setenv("POLARWATCH_ANALYSIS_CACHE_MB", "2 GB")
    with pytest.raises(InputError, match="POLARWATCH_ANALYSIS_CACHE_MB is '2 GB'"):
        OutputCache()


def test_row_that_is_marked_as_a_pickle_is_not_unpickled(file, monkeypatch):
    loaded = []
    monkeypatch.setattr(pickle, "load", loaded.append)
    execute(file, "UPDATE Cache SET mode = ?, value = ?", MODE_PICKLE, pickle.dumps(b"answer"))
    assert (stored(), loaded) == ({}, [])


def test_value_in_the_wrong_row_is_not_an_answer(file):
    execute(file, "UPDATE Cache SET value = (SELECT value FROM Cache WHERE rowid = 1)")
    assert stored() == {"text 0": ANSWERS["text 0"]}


@pytest.mark.parametrize("seed", range(12))
def test_damage_gives_no_wrong_answer_and_is_mended(file, seed):
    content, random = bytearray(file.read_bytes()), Random(seed)
    reach = [100, 30_000, len(content)][seed % 3]  # the header, the settings and indexes, or all
    for place in random.sample(range(reach), 30):
        content[place] ^= random.randrange(1, 256)
    file.write_bytes(content[: len(content) // 2] if seed % 4 == 3 else content)
    for _ in range(2):  # the first run may only find the damage
        cache = OutputCache()
        assert cache.get("model", ANSWERS).items() <= ANSWERS.items()
        cache.put("model", ANSWERS)
    assert stored() == ANSWERS


def test_full_disk_warns_once_and_gets_its_room_back(file, caplog):
    cache, limits = OutputCache(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        for _ in range(2):
            cache.put("model", dict.fromkeys(range(1000), bytes(3072)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caplog.text.count("Going on without the cache") == 1
    assert list(file.parent.iterdir()) == []


def test_forget_clears_it_without_a_monitor(file):
    assert forget("--cache").stdout == "The cache is empty. It held 0.2 MB.\n"
    assert not file.exists()
    OutputCache().put("model", ANSWERS)
    with pytest.raises(InputError, match="not running"):
        forget("--source", "twitter", "--account", "@someone")
    assert not file.exists()


@pytest.mark.parametrize(
    "arguments", [(), ("--source", "x"), ("--source", "x", "--cache"), ("--account", "@someone")]
)
def test_incomplete_forget_clears_nothing(file, arguments):
    with pytest.raises(InputError, match=r"^Say wh"):
        forget(*arguments)
    assert stored() == ANSWERS
