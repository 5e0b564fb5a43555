"""Rules that watch traps and surveys, and the alerts that they raise."""
