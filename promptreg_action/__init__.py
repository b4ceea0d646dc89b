"""A gate for prompt edits. The command line and the JSON report are its public interface."""
