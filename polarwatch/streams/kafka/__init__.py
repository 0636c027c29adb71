"""Kafka topics, the producer, the consumer and their security."""
