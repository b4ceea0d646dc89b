"""What is built on the engine besides the check: blame, history, replay, lint, `init` and importers."""
