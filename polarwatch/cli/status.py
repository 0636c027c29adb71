import typer

from polarwatch.cli.options import (
    BrokerOption,
    DatabaseOption,
    NamespaceOption,
    find_broker,
    find_database,
)
from polarwatch.records import InputError, printable
from polarwatch.services.running import announced, announced_with

KAFKA_PATIENCE_S = 3


def status(
    broker: BrokerOption = None, namespace: NamespaceOption = None, database: DatabaseOption = None
) -> None:
    """Say how the monitor is doing. Exits with 0 only when it is ready."""
    from polarwatch.services.kafka import USER
    from polarwatch.storage.database import open_database, timescale_version
    from polarwatch.storage.feeds import feed_statuses
    from polarwatch.storage.health import count_set_aside, read_health, read_refusals
    from polarwatch.storage.rejects import TooManyRejects, stopped_lanes
    from polarwatch.storage.settings import ENCODER, setting
    from polarwatch.storage.studies import stored_study
    from polarwatch.streams.kafka.topics import Lane

    kafka, database_url = find_broker(broker, namespace), find_database(database)
    faults = []
    if not database and (page := announced().get("page")):
        _say("page", page)
    _say("kafka", kafka.servers)
    if file := announced_with(kafka.servers).get("broker_password_file"):
        _say("", f"SASL PLAIN without TLS, as the user {USER}, with the password in {file}")
    try:
        with open_database(database_url) as db:
            health, study, timescale = read_health(db), stored_study(db), timescale_version(db)
            _say("database", f"TimescaleDB {timescale}" if timescale else "PostgreSQL")
            _say("encoder", setting(db, ENCODER) or "not fixed until the first mention")
            stopped = stopped_lanes(db)
            for feed in feed_statuses(db):
                _say("feed", str(feed))
            for late in read_refusals(db):
                _say("refused", f"{late.mentions:,} in {late.medium}, {late.source}: {late.reason}")
            if older := count_set_aside(db):
                _say("set aside", f"{older:,} mentions under earlier definitions")
        synthetic = " (synthetic)" if study and study.synthetic else ""
        _say("workers", f"{len(health.workers)} {', '.join(sorted(set(health.workers)))}")
        _say("mentions", f"{health.mentions:,}{synthetic}")
        _say("rejected", f"{sum(health.rejects.values()):,}")
        for reason, count in health.rejects.items():
            _say("", f"{count:,} {reason}")
        for lane, count in health.missed.items():
            _say("gap", f"{count:,} {lane} messages were never read; see `export --table gaps`")
        for job, error in health.failed_jobs.items():
            _say("failed job", f"{job}: {error}")
        if not health.workers:
            faults.append("No worker is running.")
            faults += (str(TooManyRejects(lane)) for lane in stopped)
    except InputError as error:
        faults.append(str(error))
    try:
        with kafka.admin(KAFKA_PATIENCE_S) as admin:
            _say("waiting", ", ".join(f"{kafka.lag(admin, lane):,} {lane}" for lane in Lane))
    except InputError as error:
        faults.append(str(error))
    _say("ready", "no. " + " ".join(faults) if faults else "yes")
    raise typer.Exit(1 if faults else 0)


def _say(name: str, value: str) -> None:
    print(f"{name:12}{printable(' '.join(value.split()))}")
