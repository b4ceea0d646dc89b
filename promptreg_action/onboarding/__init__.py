"""Gets a project started: `init`, and the importers of other tools' files."""
