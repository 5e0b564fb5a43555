"""Reads ground markers, and puts regions on the ground."""
