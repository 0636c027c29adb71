"""The warm demo, until every section of the page has content, against the bare encoder.

Usage: demo.py [CORPUS.jsonl.gz [SNIPPETS]]. The encoder is timed on a sample of the snippets of
inference.py. Prints measure, result and target, separated by tabs, and exits 1 if the target is
missed. It gives up at twice the target.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from inference import from_corpus
from inference import synthetic as synthetic_snippets

from polarwatch.inference.encoder import load_encoder
from polarwatch.inference.regard.scorer import load_scorer
from polarwatch.ingest import synthetic
from polarwatch.services.kafka import private_kafka
from polarwatch.services.postgresql import private_postgresql
from polarwatch.services.running import running_addresses
from polarwatch.storage.database import connect, scalar

TARGET_SNIPPETS, SAMPLE, POLL_S = 6_000, 300, 1

_SUBJECTS = len(synthetic.STUDY.watched) * len(synthetic.MEDIA)
_OF_ALL = f"SELECT count(DISTINCT (keyword, medium)) = {_SUBJECTS} FROM polarwatch"
_OLD_MONTH = f"grain = 'month' AND last_day < current_date - {synthetic.HISTORY_DAYS - 62}"

# A section has content when its view shows what the demo plants for it.
SECTIONS = {
    "alert": "SELECT true FROM polarwatch.alerts JOIN polarwatch.alert_frames ON alert_id = id "
    "WHERE firing AND (kind, keyword) = ('divergence', 'police')",
    "ranking": f"{_OF_ALL}.scores WHERE divergence IS NOT NULL AND grain = 'rolling30' "
    "AND last_day >= current_date - 1",
    "history": f"{_OF_ALL}.scores WHERE divergence IS NOT NULL AND {_OLD_MONTH}",
    "attention": f"{_OF_ALL}.attention WHERE ratio IS NOT NULL AND {_OLD_MONTH}",
    "frames": f"{_OF_ALL}.frames WHERE {_OLD_MONTH}",
    "discovered words": "SELECT true FROM polarwatch.terms "
    f"WHERE term = '{synthetic.UNWATCHED}' AND significant AND percentile IS NOT NULL",
    "word lists": "SELECT true FROM polarwatch.topic_words",
    "regard": "SELECT count(DISTINCT relation) = 2 FROM polarwatch.regard_pairs "
    "WHERE keyword = 'police' AND records >= 3",
    "leads": "SELECT true FROM polarwatch.lag_tests "
    "WHERE named AND (keyword, measure, cause) = ('climate change', 'divergence', 'broadcast')",
}


def warm_up():
    """Download and compile whatever the demo would at its first start, but for the encoder."""
    load_scorer()
    with tempfile.TemporaryDirectory() as folder:
        private_kafka(Path(folder))
        private_postgresql(Path(folder))


def bare_rate(passages):
    """Snippets a second."""
    encoder = load_encoder()
    encoder.embed(passages[::2])  # it generates code for each new shape
    started = time.perf_counter()
    encoder.embed(passages)
    return len(passages) / (time.perf_counter() - started)


def arrivals(limit_s):
    """Start the demo in an empty data folder. Yield each section, and the second when it came."""
    with ExitStack() as stack:
        for name in "BROKER", "DATABASE", "NAMESPACE", "STUDY", "REGARD", "PORT", "NOTIFY":
            os.environ.pop(f"POLARWATCH_{name}", None)  # away from the user's own monitor
        os.environ["POLARWATCH_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        started, db, waiting = time.perf_counter(), None, dict(SECTIONS)
        command = [sys.executable, "-m", "polarwatch", "demo"]
        demo = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        stack.callback(demo.terminate)
        while waiting and time.perf_counter() - started < limit_s:
            time.sleep(POLL_S)
            if demo.poll() is not None:
                sys.exit("The demo has stopped.")
            if not db and (addresses := running_addresses()):
                db = stack.enter_context(connect(addresses["database"]))
            for section in [name for name, query in waiting.items() if db and scalar(db, query)]:
                del waiting[section]
                yield section, time.perf_counter() - started


def main(corpus=None, count=SAMPLE):
    passages, _ = from_corpus(corpus, int(count)) if corpus else synthetic_snippets(int(count))
    warm_up()
    target_s = TARGET_SNIPPETS / bare_rate(passages)
    print(f"the bare encoder, for {TARGET_SNIPPETS:,} snippets", f"{target_s:.0f} s", "", sep="\t")
    came = {}
    for section, seconds in arrivals(2 * target_s):
        came[section] = seconds
        print(f"the demo shows {section}", f"{seconds:.0f} s", "", sep="\t", flush=True)
    if missing := [section for section in SECTIONS if section not in came]:
        result = f"over 2 times; no {', '.join(missing)} after {2 * target_s:.0f} s"
    else:
        result = f"{max(came.values()) / target_s:.2f} times ({max(came.values()):.0f} s)"
    print("the warm demo, until every section has content", result, "1 times", sep="\t")
    return bool(missing) or max(came.values()) > target_s


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
