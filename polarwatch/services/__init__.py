"""A private Kafka and PostgreSQL, for those who bring neither."""
