"""The published recipes. This file imports nothing, so `catalogue` can be read without torch."""
