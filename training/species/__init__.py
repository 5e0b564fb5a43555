"""Teaching species from a few examples. It needs no torch."""
