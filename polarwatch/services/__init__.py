"""A private Kafka and PostgreSQL, child processes, and the supervisor behind `up`."""
