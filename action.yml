name: Warpwatch
description: Says what broke in GPU CI, whose fault it is, and whether a rerun is worth it
branding: {icon: activity, color: green}

inputs:
  mode:
    description: >-
      `sync` does one pass of the bot, `run` runs tests and retries quarantined failures, `analyze`
      reads this job's output, and `install` only makes the light install
    default: sync
  token:
    description: >-
      For `sync`, the token that reads and writes the repository. For `run`, the one that reads its
      issues and its config
    default: ${{ github.token }}
  command:
    description: For `run`, the command that runs the tests. It is split into words with no shell
  directory:
    description: For `run`, the folder to run the command in
    default: .
  quarantine:
    description: For `run`, a file of fingerprints to use in place of the quarantined issues
  path:
    description: For `analyze`, the files, folders or patterns to read, one on each line
  status:
    description: >-
      For `analyze`, the exit status of the command whose output this is, or `success` or `failure`
  config:
    description: >-
      For `analyze`, a file of signatures, if not the checkout's .github/warpwatch.yml. For `run`,
      the signatures that go with `quarantine`
  checkout:
    description: For `analyze`, the folder that the repository is checked out in
    default: .
  fail:
    description: For `analyze`, `true` fails the step if there is a cause or an unreadable file
    default: "false"
  python:
    description: Python 3.11 or later. By default the runner's is used, or else one is downloaded

outputs:
  program:
    description: The path of the `warpwatch` program
    value: ${{ steps.install.outputs.program }}
  causes:
    description: For `analyze`, how many distinct causes there are
    value: ${{ steps.analyze.outputs.causes }}
  fingerprints:
    description: For `analyze`, their fingerprints, with spaces between them
    value: ${{ steps.analyze.outputs.fingerprints }}
  retry:
    description: For `analyze`, `true` if only the machine or the network failed
    value: ${{ steps.analyze.outputs.retry }}
  json:
    description: For `analyze`, the path of a file with the output of `--format json`
    value: ${{ steps.analyze.outputs.json }}

# Inputs reach these scripts only as variables. Python runs with -I, so it imports nothing from the
# workspace or from the job's PYTHONPATH.
runs:
  using: composite
  steps:
    - name: Find Python
      id: find
      shell: bash
      env:
        WARPWATCH_INPUT_MODE: ${{ inputs.mode }}
        WARPWATCH_INPUT_PYTHON: ${{ inputs.python }}
      run: |
        case $WARPWATCH_INPUT_MODE in
          sync | run | analyze | install) ;;
          *) echo "::error title=Warpwatch::mode: expected sync, run, analyze or install"; exit 2 ;;
        esac
        fits='import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'
        if [[ -z $WARPWATCH_INPUT_PYTHON ]] && ! python3 -I -c "$fits" 2>/dev/null; then
          echo "download=true" >>"$GITHUB_OUTPUT"
        fi

    - name: Download Python
      id: python
      if: steps.find.outputs.download == 'true'
      continue-on-error: ${{ inputs.mode == 'analyze' && inputs.fail != 'true' }}
      uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install Warpwatch
      id: install
      continue-on-error: ${{ inputs.mode == 'analyze' && inputs.fail != 'true' }}
      shell: bash
      env:
        WARPWATCH_PYTHON: ${{ inputs.python || steps.python.outputs.python-path || 'python3' }}
        WARPWATCH_FULL: ${{ inputs.mode == 'sync' && '--full' || '' }}
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/warpwatch.XXXXXX")
        program=$("$WARPWATCH_PYTHON" -I "$GITHUB_ACTION_PATH/bot/action/install.py" \
          ${WARPWATCH_FULL:+--full} "$folder")
        printf '%s\n' "program=$program" "python=$folder/bin/python" \
          "database=$folder/warpwatch.db" >>"$GITHUB_OUTPUT"

    - name: Run the tests
      if: inputs.mode == 'run'
      shell: bash
      env:
        WARPWATCH_PYTHON: ${{ steps.install.outputs.python }}
        WARPWATCH_INPUT_COMMAND: ${{ inputs.command }}
        WARPWATCH_INPUT_DIRECTORY: ${{ inputs.directory }}
        WARPWATCH_INPUT_QUARANTINE: ${{ inputs.quarantine }}
        WARPWATCH_INPUT_CONFIG: ${{ inputs.config }}
        # The step takes these variables out of the environment before it starts the command.
        WARPWATCH_INPUT_TOKEN: ${{ !inputs.quarantine && inputs.token || '' }}
      run: |
        exec "$WARPWATCH_PYTHON" -I -m bot.action run

    - name: Analyse the output
      id: analyze
      if: inputs.mode == 'analyze' && steps.install.outputs.python
      shell: bash
      env:
        WARPWATCH_PYTHON: ${{ steps.install.outputs.python }}
        WARPWATCH_INPUT_PATH: ${{ inputs.path }}
        WARPWATCH_INPUT_STATUS: ${{ inputs.status }}
        WARPWATCH_INPUT_CONFIG: ${{ inputs.config }}
        WARPWATCH_INPUT_CHECKOUT: ${{ inputs.checkout }}
        WARPWATCH_FAILS: ${{ inputs.fail == 'true' }}
      run: |
        status=0
        "$WARPWATCH_PYTHON" -I -m bot.action analyze || status=$?
        if [[ $WARPWATCH_FAILS == true ]]; then exit "$status"; fi

    - name: Restore the history
      id: restore
      if: inputs.mode == 'sync'
      shell: bash
      env:
        WARPWATCH_PYTHON: ${{ steps.install.outputs.python }}
        GITHUB_TOKEN: ${{ inputs.token }}
        DATABASE_URL: sqlite:///${{ steps.install.outputs.database }}
      run: |
        "$WARPWATCH_PYTHON" -I -m bot.action history restore

    - name: Sync
      if: inputs.mode == 'sync'
      shell: bash
      env:
        WARPWATCH_PYTHON: ${{ steps.install.outputs.python }}
        GITHUB_TOKEN: ${{ inputs.token }}
        DATABASE_URL: sqlite:///${{ steps.install.outputs.database }}
      # With `exec`, the pass gets the signal when the job is cancelled or out of time.
      run: |
        exec "$WARPWATCH_PYTHON" -I -m bot.action sync

    - name: Pack the history
      id: pack
      if: always() && steps.restore.outcome == 'success'
      shell: bash
      env:
        WARPWATCH_PYTHON: ${{ steps.install.outputs.python }}
        WARPWATCH_INPUT_PUBLIC: ${{ steps.restore.outputs.public }}
        GITHUB_TOKEN: ${{ inputs.token }}
        DATABASE_URL: sqlite:///${{ steps.install.outputs.database }}
      run: |
        "$WARPWATCH_PYTHON" -I -m bot.action history pack

    - name: Upload the history
      id: upload
      if: always() && steps.pack.outputs.file
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: warpwatch-history
        path: ${{ steps.pack.outputs.file }}
        if-no-files-found: error

    - name: Delete older copies
      if: ${{ !cancelled() && steps.upload.outputs.artifact-id }}
      shell: bash
      env:
        WARPWATCH_PYTHON: ${{ steps.install.outputs.python }}
        WARPWATCH_INPUT_UPLOADED: ${{ steps.upload.outputs.artifact-id }}
        WARPWATCH_INPUT_TRIED: ${{ steps.restore.outputs.tried }}
        GITHUB_TOKEN: ${{ inputs.token }}
        DATABASE_URL: sqlite:///${{ steps.install.outputs.database }}
      run: |
        "$WARPWATCH_PYTHON" -I -m bot.action history tidy
