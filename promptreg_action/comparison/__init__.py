"""Runs the stages in order for a change."""
