"""Finds out which instructions of a prompt some case depends on."""
