"""The Faust agents, and what each does with a batch of messages."""
