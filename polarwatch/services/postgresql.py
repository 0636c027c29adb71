"""A private PostgreSQL."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

from polarwatch.records import InputError
from polarwatch.services.downloads import postgresql_programs
from polarwatch.services.loopback import LOOPBACK, free_port
from polarwatch.services.process import Child

USER = "polarwatch"

# After a power cut, the id in postmaster.pid may belong to another process, and PostgreSQL would
# refuse to start. Removing the file is safe: `Child` has checked that no earlier server runs.
_REMOVE_FILE_THEN_RUN = ["sh", "-c", 'rm -f "$0"; exec "$@"']


def private_postgresql(folder: Path) -> tuple[Child, str]:
    """The server, not yet started, and its URL. Its data is created on first use."""
    programs, data, port = postgresql_programs(), folder / "postgresql", free_port()
    password_file = folder / "postgresql.password"
    if not data.exists():
        _create(programs, data, password_file)

    def ready() -> bool:
        probe = [str(programs / "pg_isready"), "-q", "-h", LOOPBACK, "-p", str(port), "-U", USER]
        return subprocess.run([*probe, "-d", "postgres"]).returncode == 0

    settings = {"listen_addresses": LOOPBACK, "port": port, "unix_socket_directories": ""}
    settings["log_checkpoints"] = "off"  # or the log would grow for ever
    options = [f"--{name}={value}" for name, value in settings.items()]
    command: list[str | Path] = [*_not_as_root(), programs / "postgres", "-D", data, *options]
    server = Child(
        "PostgreSQL",
        [*_REMOVE_FILE_THEN_RUN, data / "postmaster.pid", *command],
        log=folder / "postgresql.log",
        ready=ready,
        stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
    )
    return server, f"postgresql://{USER}:{password_file.read_text()}@{LOOPBACK}:{port}/postgres"


def _create(programs: Path, data: Path, password_file: Path) -> None:
    password_file.touch(mode=0o600)
    password_file.write_text(secrets.token_hex(24))
    unfinished = data.with_suffix(".new")
    shutil.rmtree(unfinished, ignore_errors=True)
    options = ["--encoding=UTF8", "--locale=C", "--auth=scram-sha-256", f"--username={USER}"]
    done = subprocess.run(
        [*_not_as_root(), programs / "initdb", *options, f"--pwfile={password_file}", unfinished],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise InputError(f"Could not create a database in {data}: {done.stderr}")
    unfinished.rename(data)


def _not_as_root() -> list[str]:
    """A command prefix that drops root, as PostgreSQL refuses to run as root.

    The server runs as `nobody`, and keeps the one capability that lets it into root's folders.
    """
    if os.geteuid() != 0:
        return []
    nobody = pwd.getpwnam("nobody")
    return [
        "setpriv",
        *(f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"),
        *("--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
        "--securebits=+no_setuid_fixup",
    ]
