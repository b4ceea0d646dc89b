"""The `promptreg` command."""
