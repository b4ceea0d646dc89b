"""Writes the first config: from what a repository holds, or from another tool's suite."""
