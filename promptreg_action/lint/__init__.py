"""Finds faults in a golden set, with no model call."""
