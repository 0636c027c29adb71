"""Directed Social Regard: whom a text opposes or advocates, and who harms or helps whom."""
