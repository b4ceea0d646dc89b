"""Golden sets, in each format that they are kept in."""
