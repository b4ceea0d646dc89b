"""The vendors' wire formats: routes, messages, streams, headers and errors."""
