"""What the commands write to standard error."""

import logging

REPEAT_AFTER_S = 60  # while a broker is down, its clients would log hundreds of lines a second


class KafkaRateLimit(logging.Filter):
    """Passes each logging statement of the Kafka clients at most once a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._last_logged: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("kafka", "aiokafka")):
            return True
        statement = record.pathname, record.lineno
        if due := record.created >= self._last_logged.get(statement, 0) + REPEAT_AFTER_S:
            self._last_logged[statement] = record.created
        return due


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(KafkaRateLimit())
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=[handler])
    logging.getLogger("polarwatch").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.ERROR)  # it warns whenever the machine is busy
