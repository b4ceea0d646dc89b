"""Runs the gate in a GitHub Actions job, and publishes its result."""
