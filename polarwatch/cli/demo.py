import os
import sys

from polarwatch.cli.changing import StudyOptions
from polarwatch.cli.options import (
    DEFAULT_NAMESPACE,
    BackendOption,
    ListenOption,
    PortOption,
    RegardOption,
)
from polarwatch.inference.backends import Backend

# The demo's sides are told apart by a few plain words, so its lists take seconds, not minutes.
WORDS_SETTINGS = {"POLARWATCH_WORDS_MINUTES": "0.3", "POLARWATCH_WORDS_EPOCHS": "0"}


def demo(
    backend: BackendOption = Backend.AUTO,
    regard: RegardOption = True,
    port: PortOption = 0,
    listen: ListenOption = None,
) -> None:
    """Run the monitor on a synthetic feed, separately from any real data."""
    from polarwatch.cli.monitor import run_monitor
    from polarwatch.ingest.synthetic import STUDY

    for name, value in WORDS_SETTINGS.items():
        os.environ.setdefault(name, value)
    run_monitor(
        servers=None,
        namespace=DEFAULT_NAMESPACE,
        database_url=None,
        study=StudyOptions(yes=True, default=STUDY),
        backend=backend,
        regard=regard,
        port=port,
        listen=listen,
        feed=[sys.executable, "-m", "polarwatch.streams.demo_feed"],
    )
