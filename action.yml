name: promptreg
description: Blocks a pull request whose prompt edit raises the overall score while a critical category collapses.
branding:
  icon: shield
  color: red

inputs:
  config:
    description: Path of the config file.
    default: promptreg.yaml
  base:
    description: A branch, tag or commit to compare with, in place of the event's own baseline.
    default: ""
  token:
    description: Posts the comment, the status and the check run, and fetches the baseline.
    default: ${{ github.token }}
  extras:
    description: Optional parts to install. `local` runs Hugging Face models on the runner; `litellm` reaches Bedrock, Vertex and others; `dotprompt` reads .prompt files; `aws` passes on an application's calls to Bedrock.
    default: ""
  comment:
    description: Keep one comment on the pull request.
    default: "true"
  status:
    description: Post a commit status.
    default: "true"
  check-run:
    description: Post a check run.
    default: "false"
  blame:
    description: On a block, find the words at fault and try a repair.
    default: "true"
  offline:
    description: Use the committed recordings, and call no model. Whoever wrote the change could have edited them.
    default: "false"
  allow-missing-key:
    description: Let the job pass where a suite cannot run because its API key is missing.
    default: "false"
  upload-report:
    description: On github.com, upload the HTML report as an artifact. It holds every query and answer.
    default: "true"
  shard:
    description: As `2/4`. Only gather that share of the answers into `answers`, and publish nothing.
    default: ""
  answers:
    description: A folder outside the checkout, where shards leave their answers and the last job takes them from.
    default: ""

outputs:
  verdict:
    description: The run's verdict; `gathered` from a shard; or `error` if there is none.
    value: ${{ steps.gate.outputs.verdict || 'error' }}
  blocked:
    description: "`true` if the action fails, else `false`."
    value: ${{ steps.gate.outputs.blocked || 'true' }}
  baseline-score:
    description: The share of cases that the baseline passes, from 0 to 1; empty if it was not measured.
    value: ${{ steps.gate.outputs.baseline-score }}
  candidate-score:
    description: The same for the candidate.
    value: ${{ steps.gate.outputs.candidate-score }}
  markdown-report:
    description: Path of the full report in markdown.
    value: ${{ steps.gate.outputs.markdown-report }}
  json-report:
    description: Path of the full report in JSON.
    value: ${{ steps.gate.outputs.json-report }}
  html-report:
    description: Path of the full report as one HTML page.
    value: ${{ steps.gate.outputs.html-report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
      with:
        python-version: "3.12"
        update-environment: false

    # In a container, that Python finds its shared library only through LD_LIBRARY_PATH.
    - id: install
      name: Install promptreg
      shell: bash
      run: >-
        LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I "$GITHUB_ACTION_PATH/scripts/action_install.py" "$CONFIG" "$EXTRAS"
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        CONFIG: ${{ inputs.config }}
        EXTRAS: ${{ inputs.extras }}

    - name: Restore earlier answers
      uses: actions/cache/restore@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
      with:
        path: ${{ steps.install.outputs.cache-folder }}
        key: ${{ steps.install.outputs.cache-key }}
        restore-keys: ${{ steps.install.outputs.cache-prefix }}

    - id: gate
      name: Judge the change
      shell: bash
      run: >-
        PROMPTREG_JOB_LIBRARY_PATH="${LD_LIBRARY_PATH:-}"
        LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        exec "$PROGRAM" github --config="$CONFIG" --base="$BASE" --comment="$COMMENT" --status="$STATUS"
        --check-run="$CHECK_RUN" --offline="$OFFLINE" --allow-missing-key="$ALLOW_MISSING_KEY"
        --shard="$SHARD" --answers="$ANSWERS" ${NO_BLAME:+--no-blame}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PROGRAM: ${{ steps.install.outputs.program }}
        PROMPTREG_CACHE_DIR: ${{ steps.install.outputs.cache-folder }}
        GITHUB_TOKEN: ${{ inputs.token }}
        CONFIG: ${{ inputs.config }}
        BASE: ${{ inputs.base }}
        COMMENT: ${{ inputs.comment }}
        STATUS: ${{ inputs.status }}
        CHECK_RUN: ${{ inputs.check-run }}
        OFFLINE: ${{ inputs.offline }}
        SHARD: ${{ inputs.shard }}
        ANSWERS: ${{ inputs.answers }}
        NO_BLAME: ${{ inputs.blame == 'false' && 'yes' || '' }}
        ALLOW_MISSING_KEY: ${{ inputs.allow-missing-key }}
        PROMPTREG_UPLOADS_PAGE: ${{ inputs.upload-report == 'true' && github.server_url == 'https://github.com' }}

    # Gitea and GitHub Enterprise Server do not take this version's uploads. An unzipped upload is named after
    # its file, but `overwrite` deletes the artifact in `name`, which is the user's "artifact" by default.
    - name: Upload the HTML report
      if: >-
        always() && inputs.upload-report == 'true' && github.server_url == 'https://github.com'
        && steps.gate.outputs.html-report && steps.gate.outputs.verdict != 'skipped'
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.gate.outputs.html-report-name }}
        path: ${{ steps.gate.outputs.html-report }}
        archive: false
        overwrite: true

    - name: Save the answers
      if: always() && steps.install.outputs.cache-key && steps.gate.outputs.cache != 'unchanged'
      uses: actions/cache/save@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
      with:
        path: ${{ steps.install.outputs.cache-folder }}
        key: ${{ steps.install.outputs.cache-key }}

    - name: Report a run that ended early
      if: always() && inputs.shard == '' && steps.gate.outputs.reported != 'true'
      shell: bash
      run: >-
        LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "${PYTHON:-python3}" -I "$GITHUB_ACTION_PATH/scripts/action_failed.py" "$CONFIG" "$STATUS" "$CHECK_RUN"
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GITHUB_TOKEN: ${{ inputs.token }}
        CONFIG: ${{ inputs.config }}
        STATUS: ${{ inputs.status }}
        CHECK_RUN: ${{ inputs.check-run }}
