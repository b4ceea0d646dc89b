"""Explains a suite or a change: blame, coverage, history, replay and lint."""
