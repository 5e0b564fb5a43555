"""Validates photos, reads their metadata, stores them and renders previews."""
