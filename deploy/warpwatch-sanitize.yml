# Runs one test under the four compute-sanitizer tools, for `/warpwatch sanitize TEST`.
#
# 1. Copy this file to .github/workflows/ on the default branch.
# 2. Edit `env` and `runs-on`. The runner needs a GPU, bash, and compute-sanitizer on PATH.
# 3. In .github/warpwatch.yml, set `sanitize: {workflow: warpwatch-sanitize.yml}`.
# 4. Only on GitHub Enterprise Server, which has no `cache-mode`: delete that line, and also push
#    this file, alone, to a new orphan branch named warpwatch-sanitize. Runs then start from that
#    branch, whose cache no other branch reads.
#
# The commit may be a fork's. Use the throwaway runners that test pull requests, and give this
# workflow no secret, environment, cache or further permission.
name: warpwatch sanitize
# Warpwatch finds the run by this title.
run-name: warpwatch sanitize ${{ inputs.request }}

env:
  # Builds the tests. With -lineinfo, reports name the source line.
  BUILD_COMMAND: |
    cmake -S . -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo \
      -DCMAKE_CUDA_FLAGS=-lineinfo -DCMAKE_CUDA_ARCHITECTURES=native
    cmake --build build --parallel "$(nproc)"
  # Searched for GoogleTest programs, at any depth; also CTest's build folder.
  TEST_DIR: build
  # pytest's root, to which the paths in its test names are relative, and its interpreter.
  PYTEST_DIR: .
  PYTHON: python3
  # For each tool, so that one that hangs leaves time for the others.
  TOOL_TIMEOUT: 20m

on:
  workflow_dispatch:
    inputs:
      test:
        description: The test's whole name, as GoogleTest, CTest or pytest spells it
        required: true
        type: string
      sha:
        description: The commit to test, all 40 digits
        required: true
        type: string
      request:
        description: Warpwatch's id for this request
        required: true
        type: string

permissions:
  contents: read
# A dispatched run could otherwise write to the default branch's cache, whatever `permissions` says.
# https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-syntax#cache-mode
cache-mode: none

defaults:
  run:
    shell: bash

jobs:
  # One job for all four tools: a matrix would hold four GPUs through four identical builds.
  sanitize:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 180
    steps:
      - name: Check the inputs
        env:
          WARPWATCH_SHA: ${{ inputs.sha }}
          WARPWATCH_TEST: ${{ inputs.test }}
        run: |
          if [[ ! $WARPWATCH_SHA =~ ^[0123456789abcdef]{40}$ ]]; then
            echo "::error::sha must be a whole commit id: 40 lower-case hexadecimal digits"
            exit 2
          fi
          if [[ -z $WARPWATCH_TEST || $WARPWATCH_TEST == *[[:cntrl:]]* ]]; then
            echo "::error::test must be one line of text"
            exit 2
          fi
          case ${GITHUB_SERVER_URL:-https://github.com} in
            https://github.com | https://*.ghe.com) ;;
            *)
              if [[ $GITHUB_REF != refs/heads/warpwatch-sanitize ]]; then
                echo "::error::Run this from the branch warpwatch-sanitize, so that it shares no cache"
                exit 2
              fi
              ;;
          esac

      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          ref: ${{ inputs.sha }}
          submodules: recursive
          persist-credentials: false

      - name: Build
        run: bash -euo pipefail -c "$BUILD_COMMAND"

      - name: Run the test under each tool
        env:
          WARPWATCH_TEST: ${{ inputs.test }}
          # PyTorch's memory pool would hide a tensor's bounds from memcheck.
          PYTORCH_NO_CUDA_MEMORY_CACHING: "1"
          PYTHONUNBUFFERED: "1"
        run: |
          name=$WARPWATCH_TEST
          found=false
          status=0

          sanitize() {
            local tool command code
            found=true
            for tool in memcheck racecheck initcheck synccheck; do
              command=(compute-sanitizer --tool "$tool" --error-exitcode 1 --target-processes all "$@")
              printf '+'; printf ' %q' "${command[@]}"; echo
              code=0
              timeout --kill-after 30s "$TOOL_TIMEOUT" "${command[@]}" </dev/null || code=$?
              case $code in
                0) echo "warpwatch: $tool passed" ;;
                124) echo "warpwatch: $tool timed out after $TOOL_TIMEOUT"; status=1 ;;
                *) echo "warpwatch: $tool ended with status $code"; status=1 ;;
              esac
            done
          }

          # Prints a program's tests as Suite.Test, without the "  # GetParam() = ..." notes.
          list_gtests() {
            timeout 2m "$1" --gtest_list_tests </dev/null |
              awk '{ sub(/  # .*/, "") } /^  / { print suite substr($0, 3); next } { suite = $0 }'
          }

          try_gtest() {
            local program tests
            [[ -d $TEST_DIR ]] || return 0
            while IFS= read -r -d '' program; do
              # Start no program but GoogleTest's, linked statically or not.
              grep -qE 'gtest_list_tests|InitGoogleTest|libgtest' "$program" || continue
              tests=$(list_gtests "$program") || echo "::warning::$program could not list its tests"
              if grep -qxF -e "$name" <<<"$tests"; then
                # A filter has no escapes, so its own operators are matched as "any one character".
                sanitize "$program" "--gtest_filter=${name//[*:-]/?}"
              fi
            done < <(find "$TEST_DIR" -name CMakeFiles -prune -o -type f -perm -u+x \
              ! -name '*.so' ! -name '*.so.*' ! -name '*.sh' ! -name '*.py' -print0 | sort -z)
          }

          try_ctest() {
            local pattern tests
            [[ -f $TEST_DIR/CTestTestfile.cmake ]] || return 0
            pattern=^$(printf '%s' "$name" | sed 's/[][\\.*+?^$|()]/\\&/g')\$
            tests=$(ctest --test-dir "$TEST_DIR" --show-only -R "$pattern") || return 0
            if grep -qE '^ *Test +#[0-9]+: ' <<<"$tests"; then
              sanitize ctest --test-dir "$TEST_DIR" --verbose --no-tests=error -R "$pattern"
            fi
          }

          try_pytest() {
            local file=${name%%::*} listing
            [[ $name == *.py::?* && /$file != */../* && -f $PYTEST_DIR/$file ]] || return 0
            cd "$PYTEST_DIR"
            # After "./", a name is neither an option nor an @file of options.
            if listing=$("$PYTHON" -m pytest --collect-only -q "./$name" 2>&1); then
              sanitize "$PYTHON" -m pytest -v "./$name"
            else
              echo "$listing"
            fi
          }

          if ! command -v compute-sanitizer >/dev/null; then
            echo "::error::compute-sanitizer: command not found. Put the CUDA toolkit's bin on PATH"
            exit 2
          fi
          try_gtest
          $found || try_ctest
          $found || try_pytest
          if ! $found; then
            printf '::error::No test matched %q in GoogleTest, CTest or pytest. %s\n' "$name" \
              "Give its whole name, with no wildcards, and check TEST_DIR and PYTEST_DIR"
            exit 2
          fi
          exit "$status"
