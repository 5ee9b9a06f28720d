name: govern
description: Check a pull request's benchmark configs, summarise its changes by point, and plan its sweep.
inputs:
  base:
    description: The revision to compare with. By default, the pull request's target branch.
    default: ""
  stage:
    description: draft, commit or merge. By default, draft for a draft pull request and otherwise commit.
    default: ""
  partial:
    description: Put only the affected points in the matrix, instead of each touched config whole.
    default: "false"
  trim-conc:
    description: Keep only the lowest concurrency of each deployment in the matrix.
    default: "false"
  budget:
    description: The most GPU-hours that the matrix's throughput jobs may cost.
    default: ""
  swept:
    description: A commit that has been swept already. What is as it was there leaves the matrix.
    default: ""
outputs:
  matrix:
    description: The sweep matrix as JSON, when the check passes.
    value: ${{ steps.govern.outputs.matrix }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install govern
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/govern"
        "$RUNNER_TEMP/govern/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - id: govern
      name: Check, summarise and plan
      shell: bash
      env:
        BASE: ${{ inputs.base || (github.base_ref && format('origin/{0}', github.base_ref)) }}
        GOVERN_STAGE: ${{ inputs.stage || (github.event.pull_request.draft && 'draft') || 'commit' }}
        PARTIAL: ${{ inputs.partial }}
        TRIM_CONC: ${{ inputs.trim-conc }}
        BUDGET: ${{ inputs.budget }}
        SWEPT: ${{ inputs.swept }}
        PR: ${{ github.event.pull_request.number }}
      run: |
        govern=$RUNNER_TEMP/govern/bin/govern
        change=(--head HEAD ${BASE:+"--base=$BASE"})
        "$govern" diff "${change[@]}" --format markdown >>"$GITHUB_STEP_SUMMARY"
        "$govern" check "${change[@]}" ${PR:+"--pr=$PR"} --format github
        if [ "$TRIM_CONC" = true ]; then change+=(--trim-conc); fi
        change+=(${BUDGET:+"--budget=$BUDGET"} ${SWEPT:+"--swept=$SWEPT"})
        if [ "$PARTIAL" = true ]; then change+=(--partial); fi
        matrix=$("$govern" resweep --affected "${change[@]}" --format matrix)
        # JSON holds no raw line break inside a string, so this leaves one line that cannot set another output.
        echo "matrix=${matrix//$'\n'/}" >>"$GITHUB_OUTPUT"
