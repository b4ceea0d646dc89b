"""Runs the user's functions and commands in worker processes."""
