import logging

from polarwatch.cli.logs import KafkaRateLimit


def passed(name, seconds, line=1, by=None):
    by = by or KafkaRateLimit()
    records = (
        logging.makeLogRecord({"name": name, "lineno": line, "created": 1000 + at})
        for at in seconds
    )
    return [record.created - 1000 for record in records if by.filter(record)]


def test_a_kafka_client_repeats_itself_once_a_minute_and_may_still_say_something_else():
    by = KafkaRateLimit()
    assert passed("aiokafka.cluster", range(150), by=by) == [0, 60, 120]
    assert passed("aiokafka.cluster", [150], line=2, by=by) == [150]


def test_our_own_lines_all_pass():
    assert passed("polarwatch.streams", range(3)) == [0, 1, 2]
