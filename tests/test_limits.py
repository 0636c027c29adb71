"""Input at and past each limit in docs/files.md, under a cap on memory and processor time."""

import gzip
import json
import resource
import subprocess

import psutil
import pytest
from harness import POLARWATCH, polarwatch, record

from polarwatch.ingest.files.text import zstd
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane

pytestmark = pytest.mark.slow

MEMORY = 400 * 2**20  # less than the largest inputs, so these cannot be held whole
CPU_S = 20  # ten times what any case needs; one that grows with the square needs far more
HUGE = 500 * 2**20

SHOW = "CNNW_20200325_210500_Wolf"
CUE = "00:00:01,000 --> 00:00:02,000\n"
ROW = "2020-03-25,cnn,"
TABLE = "time,source,text\n"
KEPT = "the police are kept"


def line(text=KEPT, **fields):
    return json.dumps(json.loads(record().encode()) | {"text": text} | fields) + "\n"


def ttml(body, before=""):
    return f"{before}<tt><body><div>{body}</div></body></tt>"


def capped(*arguments, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    one_thread = {"OPENBLAS_NUM_THREADS": "1"}  # each would reserve a buffer
    done = polarwatch(*arguments, preexec_fn=cap, environment=one_thread, **options)
    assert "Traceback" not in done.stderr
    return done


def cap_from_now(pid):
    """For a process that has loaded its model."""
    process = psutil.Process(pid)
    process.rlimit(resource.RLIMIT_DATA, [process.memory_info().data + MEMORY] * 2)
    process.rlimit(resource.RLIMIT_CPU, [int(sum(process.cpu_times()[:2])) + CPU_S] * 2)


def write(path, *parts):
    """A number stands for so many NUL bytes, which take no room on the disk."""
    with path.open("wb") as file:
        for part in parts:
            if isinstance(part, int):
                file.seek(part, 1)
            else:
                file.write(part if isinstance(part, bytes) else part.encode())
    return path


def test_rows_past_a_limit_are_rejected_and_their_neighbours_kept(tmp_path):
    write(
        tmp_path / "a.jsonl",
        *(line("x" * 2**18), line(id="x" * 257), line("police " * 251), "[" * 10**6 + "\n"),
        *(HUGE, line("the end of a long line"), line()),
    )
    write(
        tmp_path / "b.csv",
        *(TABLE, f"{ROW}{'x' * (2**17 + 1)}\n", f'{ROW}"' + "x\n" * 2**17 + '"\n'),
    )
    write(tmp_path / "c.csv", TABLE, 2**24, f"{ROW}the end of a long line\n", f"{ROW}{KEPT}\n")
    write(tmp_path / f"{SHOW}.srt", CUE, "x\n" * 10_001, f"\n{CUE}{KEPT}")
    write(tmp_path / f"{SHOW}.scc", "00:00:01;00\t" + "c1c2 " * 10**6)
    done = capped("read", tmp_path, status=1)
    assert [json.loads(one)["text"] for one in done.stdout.splitlines()] == [KEPT] * 3
    for message in (
        "a.jsonl, line 1: too large: 262,",
        "a.jsonl, line 2: id: ",
        "a.jsonl, record 1: too many mentions: 251",
        "a.jsonl, line 4: nested too deeply",
        "a.jsonl, line 5: too large: over 16,777,216",
        "b.csv, line 2: too large",
        "b.csv, line 3: too large",
        "c.csv, line 2: too large",
        ".srt, line 1: too large: a cue of over 20,000",
        ".scc, line 1: too large: over 20,000",
    ):
        assert message in done.stderr


def test_files_past_a_limit_are_refused_and_the_others_read(tmp_path):
    laughs = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
    files = {
        "a.jsonl.gz": ([gzip.compress(b" " * 2**24)] * 100, "over 250 times its size"),
        "b.json": (["[\n" + '{"a":' * 10**6], "nested too deeply"),
        "c.json": (['[\n{"text": "', HUGE, '"}]'], "over 16,777,216 characters"),
        "d.csv": (["," * 10**7], "over 16,384 columns"),
        "e.ttml": ([ttml("<span>" * 10**6)], "nested too deeply"),
        "f.ttml": ([ttml("&a9;", f'<!DOCTYPE tt [<!ENTITY a0 "ha">{laughs}]>')], "entities"),
        "g.ttml": (["<tt>", HUGE, "</tt>"], "over 16,777,216 characters"),
        "h.jsonl.zst": ([zstd.compress(b" " * 2**24)] * 100, "over 250 times its size"),
    }
    for name, (parts, _) in files.items():
        write(tmp_path / name, *parts)
    write(tmp_path / "z.jsonl", line())
    done = capped("read", tmp_path, status=1)
    assert json.loads(done.stdout)["text"] == KEPT
    for (name, (_, reason)), message in zip(files.items(), done.stderr.splitlines(), strict=False):
        assert name in message
        assert reason in message


def test_awkward_input_within_the_limits_takes_time_in_proportion(tmp_path):
    texts = [
        ">" * 250_000 + " police a b c:",
        "police" + " a" + "\u0301" * 60_000 + "\u0316" * 60_000,
        "RT @a: " * 30_000 + "police",
        "police" + ". AA" * 60_000 + ":",
        "police @a" + ".a" * 120_000,
        "police " + "[(<&" * 60_000,
        "police " + '<script><!--<a b="' * 12_000,
    ]
    write(tmp_path / "a.jsonl", *(record(text).encode() + b"\n" for text in texts * 3))
    write(tmp_path / "b.csv", "date,time,source,text\n", f"2020-03-25,1:00{'a' * 60}!,cnn,a\n")
    cues = (f'<p begin="{n}s" dur="1s">&gt;&gt; number {n}</p>' for n in range(20_000))
    write(tmp_path / f"{SHOW}.ttml", ttml("".join(cues)))
    assert "20,021 read, 21 matched" in capped("read", tmp_path, status=1).stderr


def test_series_and_study_past_their_limits_are_refused(tmp_path):
    series = write(tmp_path / "a.csv", "period,value\n", "2019,1\n" * 10**6)
    assert "over 20,000 rows" in capped("granger", series, "b.csv", status=1).stderr
    for parts in ["a = " + "[" * 10**5], [HUGE, "\n"]:
        study = write(tmp_path / "study.toml", *parts)
        assert "study.toml" in capped("read", series, "--study", study, status=1).stderr


def test_regard_answers_lines_past_a_limit_with_errors():
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([*POLARWATCH, "regard"], **pipes) as process:

        def answer(*parts):
            process.stdin.writelines([*parts, b"\n"])
            process.stdin.flush()
            return process.stdout.readline().decode()

        first = answer(b'{"text": "We thank you."}')
        cap_from_now(process.pid)
        assert "too large" in answer(*[b"x" * 2**20] * (HUGE // 2**20))
        assert "nested too deeply" in answer(b"[" * 10**5)
        for depth in range(950, 1000):  # either side of what can be read, and written again
            assert '"spans"' in answer(b'{"text": "", "a": %b%b}' % (b"[" * depth, b"]" * depth))
        assert answer(b'{"text": "We thank you."}') == first


def test_worker_keeps_messages_past_a_limit_as_rejects(one_monitor):
    monitor = one_monitor
    cap_from_now(monitor.start_worker().process.pid)
    messages = [line("x" * 900_000)] * 20 + ["[" * 250_000, line("police " * 30_000), line()]
    with Producer(monitor.broker, Lane.LIVE) as producer:
        for message in messages:
            producer.send_bytes(monitor.broker.topics(Lane.LIVE)[0], "key", message.encode())
    monitor.drain()
    reasons = monitor.query("SELECT split_part(reason, ':', 1) FROM polarwatch.rejects ORDER BY id")
    expected = ["too large"] * 20 + ["nested too deeply", "too many mentions"]
    assert [reason for (reason,) in reasons] == expected
    assert monitor.query("SELECT passage FROM polarwatch.quotes") == [(KEPT,)]
