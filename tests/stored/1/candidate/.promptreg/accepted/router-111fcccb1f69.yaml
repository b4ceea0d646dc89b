# Written by `promptreg accept`. It counts only in the change that adds it, and can then be deleted.
version: 1
id: "111fcccb1f69"
suite: "router"
reason: "Stolen cards now go to the cards desk"
lost:
- id: "fraud-1"
  query: "my card was stolen (1)"
- id: "fraud-2"
  query: "my card was stolen (2)"
- id: "fraud-3"
  query: "my card was stolen (3)"
- id: "fraud-4"
  query: "my card was stolen (4)"
