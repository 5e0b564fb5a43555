"""Teaching a pack species from the reviews on the server."""
