"""Kafka topics, the producer, and the Faust worker that joins the other parts."""
