"""A live monitor of semantic polarization in broadcast and social media."""
