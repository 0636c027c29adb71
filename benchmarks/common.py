"""What the benchmarks share: their rows of results, and a PostgreSQL server."""

import tempfile
from pathlib import Path

from polarwatch.services.postgresql import private_postgresql

misses = []


def report(measure, result, target="", met=True):
    print(measure, result, target, sep="\t", flush=True)
    if not met:
        misses.append(measure)


def exit_status():
    return f"Missed: {'; '.join(misses)}" if misses else 0


def start_postgresql(stack):
    """Return the URL of a private server, which runs until the ExitStack closes."""
    child, url = private_postgresql(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    stack.callback(child.stop)
    child.start()
    child.wait_until_ready()
    return url
