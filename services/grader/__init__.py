"""Turns findings into agronomy."""
