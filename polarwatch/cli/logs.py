"""What the commands write to standard error."""

import logging

QUIET_S = 60  # while a broker is down, its clients would log hundreds of lines a second


class OnceInAWhile(logging.Filter):
    """Lets each logging statement of the Kafka clients speak once a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._spoke: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("kafka", "aiokafka")):
            return True
        statement = record.pathname, record.lineno
        if due := record.created >= self._spoke.get(statement, 0) + QUIET_S:
            self._spoke[statement] = record.created
        return due


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(OnceInAWhile())
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=[handler])
    logging.getLogger("polarwatch").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.ERROR)  # it warns whenever the machine is busy
