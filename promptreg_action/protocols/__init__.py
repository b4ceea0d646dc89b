"""The vendors' wire formats: messages, streams, headers and errors. Nothing here opens a connection."""
