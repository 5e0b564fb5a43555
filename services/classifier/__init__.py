"""Runs the second stage of a pack."""
