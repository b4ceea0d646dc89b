# always_run: pre-commit never passes deleted files, and cannot know a prompt's includes.
# verbose: it would hide the warnings of a hook that passes.
- id: promptreg
  name: promptreg
  description: Blocks a commit whose prompt edit breaks a critical category.
  entry: promptreg check --staged
  language: python
  stages: [pre-commit, manual]
  always_run: true
  pass_filenames: false
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"

# --staged judges the pushed commits instead when pre-commit names them.
- id: promptreg-push
  name: promptreg (push)
  description: Blocks a push whose prompt edits break a critical category.
  entry: promptreg check --staged
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: promptreg-lint
  name: promptreg (lint)
  description: Finds contradictions, duplicates and leaks in the golden sets, with no model call.
  entry: promptreg lint --staged
  language: python
  stages: [pre-commit, manual]
  always_run: true
  pass_filenames: false
  require_serial: true
  minimum_pre_commit_version: "3.2.0"
