import sys

from polarwatch.cli.changing import StudyOptions
from polarwatch.cli.options import DEFAULT_NAMESPACE, BackendOption, PortOption, RegardOption
from polarwatch.inference.backends import Backend


def demo(
    backend: BackendOption = Backend.AUTO, regard: RegardOption = True, port: PortOption = 0
) -> None:
    """Run the monitor on a synthetic feed, separately from any real data."""
    from polarwatch.cli.monitor import run_monitor
    from polarwatch.ingest.synthetic import STUDY

    run_monitor(
        servers=None,
        namespace=DEFAULT_NAMESPACE,
        database_url=None,
        study=StudyOptions(yes=True, default=STUDY),
        backend=backend,
        regard=regard,
        port=port,
        feed=[sys.executable, "-m", "polarwatch.streams.demo_feed"],
    )
