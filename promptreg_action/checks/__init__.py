"""Every check on an answer: its settings, its logic and its message."""
