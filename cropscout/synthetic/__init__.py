"""Drawn moths, debris and boards, for training variety, the demo and tests of logic."""
