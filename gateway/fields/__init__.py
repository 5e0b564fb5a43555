"""Fields: where surveys are made."""
