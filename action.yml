name: compress check
description: Fail the job if a compressed model has lost too much accuracy. It installs no torch.
inputs:
  candidate:
    description: The bundle to check.
    required: true
  baseline:
    description: A file from `compress eval --save`, or another bundle.
    required: true
  data:
    description: The rows to compare on.
    required: true
  max-drop:
    description: Points of the task's metric that may be lost.
    default: "1"
  options:
    description: Further options of `compress check`, one argument on each line.
    default: ""
  junit:
    description: Where to write JUnit XML.
    default: compress-check.xml
  python-version:
    description: The Python to run in, 3.14 or newer. The job's own is left as it is.
    default: "3.14"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        CANDIDATE: ${{ inputs.candidate }}
        BASELINE: ${{ inputs.baseline }}
        DATA: ${{ inputs.data }}
        MAX_DROP: ${{ inputs.max-drop }}
        OPTIONS: ${{ inputs.options }}
        JUNIT: ${{ inputs.junit }}
      run: |
        gate="$RUNNER_TEMP/compress-gate"
        if [ ! -x "$gate/bin/compress" ]; then
          "$PYTHON" -m venv "$gate"
          "$gate/bin/pip" install --quiet --requirement "$GITHUB_ACTION_PATH/gate-requirements.txt"
          "$gate/bin/pip" install --quiet --no-deps "$GITHUB_ACTION_PATH"
        fi
        arguments=(--baseline "$BASELINE" --data "$DATA" --max-drop "$MAX_DROP")
        while read -r option; do
          if [ -n "$option" ]; then arguments+=("$option"); fi
        done <<< "$OPTIONS"
        "$gate/bin/compress" check "${arguments[@]}" --junit "$JUNIT" --markdown "$GITHUB_STEP_SUMMARY" -- "$CANDIDATE"
