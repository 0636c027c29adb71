"""The long fault run: `PYTHONPATH=tests python -m faults`."""

import argparse
import logging
import shutil
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from faults.kinds import KINDS
from faults.suite import run_suite
from faults.worker import MUTATIONS

parser = argparse.ArgumentParser(prog="faults", description="Count records through many faults.")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument(
    "--faults", type=int, default=100, help=f"the first {len(KINDS)} have every kind"
)
parser.add_argument("--records", type=int, default=50_000, help="at least")
parser.add_argument("--mutation", choices=MUTATIONS, help="plant a bug, which must fail the run")
options = parser.parse_args()

logging.disable()  # the feed's own complaints about the faults
signal.signal(signal.SIGTERM, signal.default_int_handler)
folder, started = Path(tempfile.mkdtemp(prefix="polarwatch-faults-")), time.monotonic()
print(f"Logs are in {folder}, and are kept if the run fails.", flush=True)
try:
    figures = run_suite(folder, **vars(options))
except AssertionError as failure:
    sys.exit(f"Failed after {time.monotonic() - started:.0f} s. {failure}")
shutil.rmtree(folder)

print(f"\n{'fault':38}times  seconds to catch up: median, longest")
for name, seconds in sorted(figures.recoveries.items()):
    median = statistics.median(seconds)
    print(f"{name:38}{figures.faults[name]:5}{median:29.0f}{max(seconds):9.0f}")
kinds = ", ".join(f"{number:,} {kind}" for kind, number in figures.messages.most_common())
print(
    f"\nPassed on {figures.database}, seed {options.seed}, in {time.monotonic() - started:.0f} s: "
    f"{figures.faults.total()} faults and {figures.messages.total():,} messages ({kinds}).\n"
    f"After {figures.changes.total()} changes of study, the archive has {figures.records:,} "
    f"records once each, and its word counts and {figures.rates} rows of rates are right.\n"
    f"{figures.mentions:,} mentions, {figures.repeats:,} of them repeats, are stored once each, "
    "with their regard, and every poison message is a reject.\n"
    f"All {figures.sums} sums and {figures.scores} daily scores equal an undisturbed run's."
)
