"""Surveys: the photos of one field on one date, and what they add up to."""
