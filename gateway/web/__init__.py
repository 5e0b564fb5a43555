"""The console. Its pages only read; its scripts change things through the REST API."""
