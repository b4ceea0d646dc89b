"""One function for each use case. This is the only place that wires the other packages together."""
