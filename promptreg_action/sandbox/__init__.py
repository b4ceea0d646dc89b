"""A side's copies of the repository, with their setup, state and processes."""
