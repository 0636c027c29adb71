"""The life of an alert, and telling people about it."""
