"""Stage 1: read-only views of the repository, from git."""
