# For GitLab. Any other CI needs the same three things: history back to the merge base, --base, and the cache.
promptreg:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    PROMPTREG_CACHE_DIR: $CI_PROJECT_DIR/.promptreg-cache # add it to .gitignore
  cache: { key: promptreg, paths: [.promptreg-cache], when: always }
  script:
    - python -m venv /tmp/promptreg
    - /tmp/promptreg/bin/pip install "git+URL-OF-THIS-REPOSITORY@A-COMMIT"
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - CHECK="/tmp/promptreg/bin/promptreg check --base FETCH_HEAD --head HEAD"
    # Answers are cached, so only the first of these three pays.
    - $CHECK --format junit > promptreg.xml || true
    - $CHECK --format markdown > promptreg.md || true
    - $CHECK
  artifacts:
    when: always
    paths: [promptreg.md]
    reports: { junit: promptreg.xml }
