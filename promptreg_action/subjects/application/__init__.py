"""Runs an unmodified application, and stands between it and its models."""
