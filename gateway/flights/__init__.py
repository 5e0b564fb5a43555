"""Flights: surveys from the air, and their maps."""
