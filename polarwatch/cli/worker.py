import os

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
    chosen_study,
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
    backend: BackendOption = Backend.AUTO,
    regard: RegardOption = True,
    metrics: MetricsOption = DEFAULT_METRICS,
) -> None:
    """Run the agents and jobs on a broker and a database. Run as many as you like."""
    study = chosen_study(study_file, keyword, sides)
    kafka, database_url = find_broker(broker, namespace), find_database(database)

    from polarwatch.streams.metrics import serve_metrics
    from polarwatch.streams.worker import run_worker

    with serve_metrics(metrics):
        # Leave at once: after a failure, Faust's threads could keep the process alive for ever.
        os._exit(run_worker(kafka, database_url, study, backend, regard=regard))
