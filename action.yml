name: quaranta
description: Trace an MCP server or a package in a sealed box, and upload the findings to code scanning

inputs:
  source:
    description: What to trace, such as npm:NAME@VERSION, a folder or a client's config file. Empty, with a command after -- in `options`
    default: "."
  mode:
    description: mcp or package
    default: mcp
  options:
    description: Further options, such as --api HOST. Split at white space, with quotes honoured and nothing expanded
    default: ""
  fail-on:
    description: The least severity that fails the step
    default: high
  accept:
    description: A file of accepted findings
    default: ""
  upload:
    description: Whether to upload to code scanning, which needs the permission security-events write
    default: "true"
  category:
    description: Tells this trace from the repository's others in code scanning
    default: quaranta
  binary:
    description: A quaranta binary to use, in place of one built from the action's own source
    default: ""

outputs:
  exit-code:
    description: quaranta's exit code
    value: ${{ steps.trace.outputs.exit-code }}
  sarif:
    description: The SARIF file
    value: ${{ steps.trace.outputs.sarif }}
  recording:
    description: The recording's folder
    value: ${{ steps.trace.outputs.recording }}

runs:
  using: composite
  steps:
    - id: identify
      if: inputs.binary == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" identify'

    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.identify.outputs.key }}
        path: ${{ steps.identify.outputs.folder }}

    - name: Build quaranta
      if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" build'

    # Saved now: before any candidate has run, and also for a job that its findings will fail.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.identify.outputs.key }}
        path: ${{ steps.identify.outputs.folder }}

    - id: trace
      name: Trace
      shell: bash
      env:
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" trace'

    - name: Upload the findings
      if: inputs.upload == 'true' && steps.trace.outputs.sarif != ''
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.trace.outputs.sarif }}
        category: ${{ inputs.category }}

    - name: End as the trace did
      shell: bash
      env:
        CODE: ${{ steps.trace.outputs.exit-code }}
      run: exit "$CODE"
