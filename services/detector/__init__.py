"""Runs the first stage of a pack."""
