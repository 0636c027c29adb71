"""The database: its migrations, and all SQL."""
