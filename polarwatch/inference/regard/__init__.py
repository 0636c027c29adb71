"""Directed Social Regard: whom a text opposes or advocates, and casts as harming or as helped."""
