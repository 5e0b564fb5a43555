"""Traps: their photos through the season, and what those add up to."""
