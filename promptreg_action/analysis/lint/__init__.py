"""Finds problems in a golden set, with no model call."""
