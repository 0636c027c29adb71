import os

from polarwatch.cli.changing import StudyOptions, YesOption
from polarwatch.cli.options import (
    DEFAULT_METRICS,
    BackendOption,
    BrokerOption,
    DatabaseOption,
    KeywordOption,
    MetricsOption,
    NamespaceOption,
    RegardOption,
    SidesOption,
    StudyOption,
    find_broker,
    find_database,
)
from polarwatch.inference.backends import Backend


def worker(
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
    database: DatabaseOption = None,
    study_file: StudyOption = None,
    keyword: KeywordOption = None,
    sides: SidesOption = None,
    yes: YesOption = False,
    backend: BackendOption = Backend.AUTO,
    regard: RegardOption = True,
    metrics: MetricsOption = DEFAULT_METRICS,
) -> None:
    """Run the agents and jobs on a broker and a database. Run as many as you like."""
    study = StudyOptions(study_file, keyword, sides, yes)
    kafka, database_url = find_broker(broker, namespace), find_database(database)

    from polarwatch.storage.database import connect, migrate
    from polarwatch.streams.metrics import serve_metrics
    from polarwatch.streams.worker import run_worker

    with connect(database_url) as db:
        migrate(db)
        study.apply(db, "worker")
    with serve_metrics(metrics):
        # Leave at once: after a failure, Faust's threads could keep the process alive for ever.
        os._exit(run_worker(kafka, database_url, backend, regard=regard))
