"""Analyzing records with no broker and no database, by the same rules as the monitor."""
