from polarwatch.cli.changing import StudyOptions, YesOption
from polarwatch.cli.options import (
    DEFAULT_NAMESPACE,
    BackendOption,
    BrokerOption,
    DatabaseOption,
    KeywordOption,
    ListenOption,
    NamespaceOption,
    PortOption,
    RegardOption,
    SidesOption,
    StudyOption,
)
from polarwatch.inference.backends import Backend


def up(
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
    database: DatabaseOption = None,
    study_file: StudyOption = None,
    keyword: KeywordOption = None,
    sides: SidesOption = None,
    yes: YesOption = False,
    backend: BackendOption = Backend.AUTO,
    regard: RegardOption = True,
    port: PortOption = 0,
    listen: ListenOption = None,
) -> None:
    """Run the monitor and its feeds, with a private Kafka and PostgreSQL unless given others."""
    from polarwatch.cli.monitor import run_monitor

    run_monitor(
        servers=broker,
        namespace=namespace or DEFAULT_NAMESPACE,
        database_url=database,
        study=StudyOptions(study_file, keyword, sides, yes),
        backend=backend,
        regard=regard,
        port=port,
        listen=listen,
    )
