"""Durable work: jobs that are rows, and the threads that do them."""
