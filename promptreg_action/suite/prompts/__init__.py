"""Prompts, in each format that they are kept in."""
