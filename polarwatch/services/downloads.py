"""The programs behind the private services, fetched once into the cache."""

import asyncio
import logging
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from polarwatch.folders import cached
from polarwatch.records import InputError

KAFKA_VERSION = "4.1.2"
POSTGRESQL_MAJOR = 17  # a data folder opens only with the major version that made it
OLDEST_JAVA = 17

log = logging.getLogger(__name__)


def postgresql_programs() -> Path:
    return conda_package("postgresql", POSTGRESQL_MAJOR) / "bin"


def java() -> Path:
    """The user's Java if it is new enough, else our own."""
    if found := shutil.which("java"):
        banner = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', banner)
        if version and int(version[1]) >= OLDEST_JAVA:
            return Path(found)
    return conda_package("openjdk", 21) / "bin" / "java"


def kafka_classpath() -> str:
    def resolve(folder: Path) -> None:
        import jgo

        broker = f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}+org.slf4j:slf4j-simple:1.7.36"
        for jar in jgo.build(broker, cache_dir=folder / "jgo").all_jars:
            jar.rename(folder / jar.name)

    return str(_download(f"kafka-{KAFKA_VERSION}", "Maven Central", resolve) / "*")


def conda_package(name: str, major: int) -> Path:
    async def install(folder: Path) -> None:
        import rattler

        machine = rattler.VirtualPackage.detect()
        found = await rattler.solve(["conda-forge"], [f"{name}={major}"], virtual_packages=machine)
        await rattler.install(found, folder, show_progress=False)

    return _download(f"{name}-{major}", "conda-forge", lambda folder: asyncio.run(install(folder)))


def _download(name: str, registry: str, fetch: Callable[[Path], None]) -> Path:
    def build(folder: Path) -> None:
        log.info("Downloading %s (first start only)", name)
        try:
            fetch(folder)
        except Exception as error:
            raise InputError(
                f"Could not download {name} from {registry}: {error}\nCheck the connection and "
                "try again, or use servers of your own with --broker and --database."
            ) from error

    return cached(name, build)
