"""Stage 5: one report object and its views."""
