"""Reading back what a feed has sent to Kafka."""

from kafka import KafkaConsumer, TopicPartition

from polarwatch.streams.kafka.topics import PARTITIONS


def delivered(monitor, lane):
    consumer = KafkaConsumer(**monitor.broker.client_options)
    topics = monitor.broker.topics(lane)
    partitions = [TopicPartition(topic, n) for topic in topics for n in range(PARTITIONS)]
    consumer.assign(partitions)
    consumer.seek_to_beginning()
    total, found = sum(consumer.end_offsets(partitions).values()), []
    while len(found) < total:
        found += [message.value for batch in consumer.poll(500).values() for message in batch]
    consumer.close()
    return found
