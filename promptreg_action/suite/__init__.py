"""Stage 2: config, golden sets and prompts, read from a snapshot and rendered into requests."""
