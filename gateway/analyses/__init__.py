"""Analyses: one photo, one pack, one result."""
