"""Commands that run in this process, which saves the seconds that each would take to start."""

from typer.testing import CliRunner

from polarwatch.cli import app


def run_command(environment, *arguments):
    """Returns the standard output. The command must succeed."""
    given = list(map(str, arguments))
    done = CliRunner().invoke(app, given, env=environment, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout
