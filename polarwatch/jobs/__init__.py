"""Periodic jobs, a file for each, and the runner that lists them."""
