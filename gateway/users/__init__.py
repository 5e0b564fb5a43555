"""The people who use the console, and their sign-ins."""
