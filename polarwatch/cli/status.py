import typer

from polarwatch.cli.options import (
    BrokerOption,
    DatabaseOption,
    NamespaceOption,
    find_broker,
    find_database,
)
from polarwatch.records import InputError, printable
from polarwatch.services.running import addresses_for_broker, running_addresses
from polarwatch.settings import KAFKA_TIMEOUT_S


def status(
    broker: BrokerOption = None, namespace: NamespaceOption = None, database: DatabaseOption = None
) -> None:
    """Show the monitor's state. Exits with 0 only when it is ready."""
    from polarwatch.services.kafka import USER
    from polarwatch.storage.database import open_database, timescale_version
    from polarwatch.storage.feeds import feed_statuses
    from polarwatch.storage.health import count_set_aside, read_health, read_refusals
    from polarwatch.storage.regard_upgrade import read_upgrade
    from polarwatch.storage.rejects import TooManyRejects, stopped_lanes
    from polarwatch.storage.settings import ENCODER, REGARD_MODEL, setting
    from polarwatch.storage.stale import ALL_KEYWORDS, being_filled
    from polarwatch.storage.studies import stored_study
    from polarwatch.streams.kafka.topics import Lane

    kafka, database_url = find_broker(broker, namespace), find_database(database)
    faults = []
    if not database and (page := running_addresses().get("page")):
        _show("page", page)
    _show("kafka", kafka.servers)
    if file := addresses_for_broker(kafka.servers).get("broker_password_file"):
        _show("", f"SASL PLAIN without TLS, as the user {USER}, with the password in {file}")
    try:
        with open_database(database_url) as db:
            health, study, timescale = read_health(db), stored_study(db), timescale_version(db)
            _show("database", f"TimescaleDB {timescale}" if timescale else "PostgreSQL")
            _show("encoder", setting(db, ENCODER) or "not fixed until the first mention")
            if regard_model := setting(db, REGARD_MODEL):
                _show("regard", regard_model)
            if upgrade := read_upgrade(db):
                _show("", str(upgrade))
            stopped = stopped_lanes(db)
            for feed in feed_statuses(db):
                _show("feed", str(feed))
            for late in read_refusals(db):
                _show(
                    "refused", f"{late.mentions:,} in {late.medium}, {late.source}: {late.reason}"
                )
            for left in being_filled(db):
                what = "the sides" if left.keyword == ALL_KEYWORDS else f'"{left.keyword}"'
                _show("filling in", f"{what} in {left.medium}: {left.days:,} more days of history")
            if older := count_set_aside(db):
                _show("set aside", f"{older:,} mentions under earlier definitions")
        synthetic = " (synthetic)" if study and study.synthetic else ""
        _show("workers", f"{len(health.workers)} {', '.join(sorted(set(health.workers)))}")
        _show("mentions", f"{health.mentions:,}{synthetic}")
        _show("rejected", f"{sum(health.rejects.values()):,}")
        for reason, count in health.rejects.items():
            _show("", f"{count:,} {reason}")
        for lane, count in health.missed.items():
            _show("missed", f"{count:,} {lane} messages were never read; see `export --table gaps`")
        for job, error in health.failed_jobs.items():
            _show("failed job", f"{job}: {error}")
        if not health.workers:
            faults.append("No worker is running.")
            faults += (str(TooManyRejects(lane)) for lane in stopped)
    except InputError as error:
        faults.append(str(error))
    try:
        with kafka.admin(KAFKA_TIMEOUT_S) as admin:
            _show("waiting", ", ".join(f"{kafka.lag(admin, lane):,} {lane}" for lane in Lane))
    except InputError as error:
        faults.append(str(error))
    _show("ready", "no. " + " ".join(faults) if faults else "yes")
    raise typer.Exit(1 if faults else 0)


def _show(name: str, value: str) -> None:
    print(f"{name:12}{printable(' '.join(value.split()))}")
