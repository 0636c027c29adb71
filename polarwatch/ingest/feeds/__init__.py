"""The protocols of live feeds. Nothing here knows of Kafka or the database."""
