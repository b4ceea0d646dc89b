"""Drafts cases from production logs."""
