"""Organizations, and the API keys that act for them."""
