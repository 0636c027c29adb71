"""The life cycle of alerts, and the text of their notifications."""
