"""Converts a promptfoo config into suites, prompts and a golden set."""
