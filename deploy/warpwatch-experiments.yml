# Runs `/warpwatch reproduce`, `bisect`, `verify` and `sanitize` on your own runners.
#
# 1. Copy this file to .github/workflows/ on the default branch.
# 2. Edit BUILD_COMMAND, TEST_COMMAND and `runs-on`. The runner needs a GPU, bash, git,
#    Python 3.11 or later, and compute-sanitizer on PATH.
# 3. Set the Actions variable WARPWATCH_GIT_URL to where Warpwatch's source is: a git URL, which
#    may end in @COMMIT, or an absolute path on the runner.
# 4. In .github/warpwatch.yml, set `experiments: {workflow: warpwatch-experiments.yml}`.
# 5. Only on GitHub Enterprise Server, which has no `cache-mode`: delete that line, and also push
#    this file, alone, to a new orphan branch named warpwatch-experiments. Runs then start from
#    that branch, whose cache no other branch reads.
#
# The commit may be a fork's. Use the throwaway runners that test pull requests, and give this
# workflow no secret, environment, cache or further permission.
name: warpwatch experiments
# Warpwatch finds the run by this title.
run-name: warpwatch ${{ inputs.experiment }} ${{ inputs.request }}

env:
  # Builds the tests, into a folder that git ignores. With -lineinfo, reports name the source line.
  BUILD_COMMAND: |
    cmake -S . -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo \
      -DCMAKE_CUDA_FLAGS=-lineinfo -DCMAKE_CUDA_ARCHITECTURES=native
    cmake --build build --parallel "$(nproc)"
  # Runs the tests. If it is one call of ctest, pytest, or a GoogleTest or Catch2 program, Warpwatch
  # can choose among them. Any other script is repeated whole.
  TEST_COMMAND: ctest --test-dir build --output-on-failure

on:
  workflow_dispatch:
    inputs:
      experiment:
        description: reproduce, bisect, verify or sanitize
        required: true
        type: string
      request:
        description: Warpwatch's id for this request
        required: true
        type: string
      minutes:
        description: The most that the job may take
        required: true
        type: string
      sha:
        description: The commit to test, all 40 digits. For bisect it is the bad one
        required: true
        type: string
      before:
        description: The good commit for bisect, or the one without the fix for verify
        type: string
      fingerprint:
        description: The failure's fingerprint
        type: string
      test:
        description: The test's whole name, as its runner spells it
        type: string
      tool:
        description: The compute-sanitizer tool that the failure needs to show, if any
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
  experiment:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: ${{ fromJSON(inputs.minutes) }}
    env:
      EXPERIMENT: ${{ inputs.experiment }}
      EXPERIMENT_REQUEST: ${{ inputs.request }}
      EXPERIMENT_MINUTES: ${{ inputs.minutes }}
      EXPERIMENT_SHA: ${{ inputs.sha }}
      EXPERIMENT_BEFORE: ${{ inputs.before }}
      EXPERIMENT_FINGERPRINT: ${{ inputs.fingerprint }}
      EXPERIMENT_TEST: ${{ inputs.test }}
      EXPERIMENT_TOOL: ${{ inputs.tool }}
    steps:
      - name: Check the inputs
        run: |
          export LC_ALL=C
          work=$RUNNER_TEMP/warpwatch-experiment
          rm -rf "$work"
          mkdir -p "$work"
          refuse() { echo "::error::$1"; echo "$1" >"$work/progress"; exit 2; }

          [[ $EXPERIMENT =~ ^(reproduce|bisect|verify|sanitize)$ ]] ||
            refuse "experiment must be reproduce, bisect, verify or sanitize"
          [[ $EXPERIMENT_REQUEST =~ ^[0-9A-Za-z_-]+$ ]] || refuse "request must be one word"
          [[ $EXPERIMENT_MINUTES =~ ^[1-9][0-9]{0,3}$ ]] || refuse "minutes must be a whole number"
          [[ $EXPERIMENT_SHA =~ ^[0-9a-f]{40}$ ]] || refuse "sha must be a whole commit id"
          [[ $EXPERIMENT =~ ^(reproduce|sanitize)$ || $EXPERIMENT_BEFORE =~ ^[0-9a-f]{40}$ ]] ||
            refuse "before must be a whole commit id"
          [[ $EXPERIMENT_FINGERPRINT =~ ^(v[0-9]+-[0-9a-z]+)?$ ]] ||
            refuse "fingerprint must be as a report shows it"
          [[ $EXPERIMENT_TEST != *[[:cntrl:]]* && $EXPERIMENT$EXPERIMENT_TEST != sanitize ]] ||
            refuse "test must be one line of text"
          [[ $EXPERIMENT_TOOL =~ ^((mem|race|init|sync)check)?$ ]] ||
            refuse "tool must be one of compute-sanitizer's"
          case ${GITHUB_SERVER_URL:-https://github.com} in
            https://github.com | https://*.ghe.com) ;;
            *)
              [[ $GITHUB_REF == refs/heads/warpwatch-experiments ]] ||
                refuse "Run this from the branch warpwatch-experiments, so that it shares no cache"
              ;;
          esac
          # The last two minutes are for stopping the tests and printing the result.
          echo $(($(date +%s) + (EXPERIMENT_MINUTES - 2) * 60)) >"$work/deadline"

      # This comes before the checkout, so that the tested code has no say in what is installed.
      - name: Install Warpwatch
        if: inputs.experiment != 'sanitize'
        env:
          SOURCE: ${{ vars.WARPWATCH_GIT_URL }}
        run: |
          cd "$RUNNER_TEMP/warpwatch-experiment"
          # Warpwatch is not on PyPI, so a bare name would install someone else's package.
          if [[ $SOURCE != /* && $SOURCE != *://* ]]; then
            echo "Set the Actions variable WARPWATCH_GIT_URL to a git URL or a path" | tee progress
            exit 2
          fi
          echo "Warpwatch could not be installed" >progress
          if [[ $SOURCE != /* ]]; then
            url=${SOURCE#git+} commit=HEAD
            if [[ ${url#*://*/} == *@* ]]; then commit=${url##*@} url=${url%@*}; fi
            git clone --quiet --no-checkout -- "$url" source
            git -C source checkout --quiet "$commit" --
            SOURCE=$PWD/source
          fi
          python3 -I "$SOURCE/bot/action/install.py" venv
          # Only this one command goes on PATH, so that the tests keep their own Python.
          mkdir bin
          ln -s ../venv/bin/warpwatch bin/
          echo "$PWD/bin" >>"$GITHUB_PATH"
          rm progress

      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          ref: ${{ inputs.sha }}
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false

      # bisect and verify build each commit that they try.
      - name: Build
        if: inputs.experiment == 'reproduce' || inputs.experiment == 'sanitize'
        run: |
          echo "The build failed" >"$RUNNER_TEMP/warpwatch-experiment/progress"
          bash -euo pipefail -c "$BUILD_COMMAND"
          rm "$RUNNER_TEMP/warpwatch-experiment/progress"

      - name: Run the experiment
        if: inputs.experiment != 'sanitize'
        run: |
          work=$RUNNER_TEMP/warpwatch-experiment
          seconds=$(($(<"$work/deadline") - $(date +%s)))
          minutes=$((seconds < 60 ? 1 : seconds / 60))

          # TEST_COMMAND is the maintainer's own text. It is split into words if it is one command.
          tests=(bash -euo pipefail -c "$TEST_COMMAND")
          variables=()
          line=${TEST_COMMAND//$'\\\n'/ }
          line=${line%$'\n'}
          if [[ $line != *$'\n'* ]] && bash -n -c "words=($line)" 2>/dev/null; then
            eval "tests=($line)"
            while [[ ${tests[0]} =~ ^[A-Za-z_][A-Za-z0-9_]*= ]]; do
              # The result's line keeps a variable, but for a secret that is exported too.
              export "${tests[0]?}"
              variables+=("${tests[0]}")
              tests=("${tests[@]:1}")
            done
          fi
          if [[ $EXPERIMENT_TOOL ]]; then
            tests=(compute-sanitizer --tool "$EXPERIMENT_TOOL" --target-processes all "${tests[@]}")
          fi

          options=(--format json --minutes "$minutes")
          [[ -z $EXPERIMENT_FINGERPRINT ]] || options+=("--fingerprint=$EXPERIMENT_FINGERPRINT")
          [[ -z $EXPERIMENT_TEST ]] || options+=("--test=$EXPERIMENT_TEST")
          build=(--build "bash -euo pipefail -c \"\$BUILD_COMMAND\"")
          case $EXPERIMENT in
            bisect) options+=(--good "$EXPERIMENT_BEFORE" --bad "$EXPERIMENT_SHA" "${build[@]}") ;;
            verify) options+=(--before "$EXPERIMENT_BEFORE" --after "$EXPERIMENT_SHA" "${build[@]}") ;;
          esac

          # With exec, a cancellation's signal reaches Warpwatch, which then reports what it knows.
          # Any answer but the hoped-for one ends with status 1, and so makes this run red.
          exec timeout --foreground --kill-after 30s "$((minutes * 60 + 30))s" \
            warpwatch "$EXPERIMENT" "${options[@]}" -- "${variables[@]}" "${tests[@]}" \
            </dev/null >"$work/result.json" 2> >(trap '' INT TERM; tee "$work/progress" >&2)

      # A workflow is copied as one file, so this step repeats part of warpwatch-sanitize.yml. Unlike
      # that one, it searches the whole checkout for the test.
      - name: Run the test under each sanitizer
        if: inputs.experiment == 'sanitize'
        env:
          # PyTorch's memory pool would hide a tensor's bounds from memcheck.
          PYTORCH_NO_CUDA_MEMORY_CACHING: "1"
          PYTHONUNBUFFERED: "1"
        run: |
          name=$EXPERIMENT_TEST
          found=false
          status=0
          # Each tool gets a quarter of the time, so that one that hangs leaves some for the others.
          seconds=$((($(<"$RUNNER_TEMP/warpwatch-experiment/deadline") - $(date +%s)) / 4))
          TOOL_TIMEOUT=$((seconds < 1 ? 1 : seconds))s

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
            while IFS= read -r -d '' program; do
              # Start no program but GoogleTest's, linked statically or not.
              grep -qE 'gtest_list_tests|InitGoogleTest|libgtest' "$program" || continue
              tests=$(list_gtests "$program") || echo "::warning::$program could not list its tests"
              if grep -qxF -e "$name" <<<"$tests"; then
                # A filter has no escapes, so its own operators are matched as "any one character".
                sanitize "$program" "--gtest_filter=${name//[*:-]/?}"
              fi
            done < <(find . \( -name CMakeFiles -o -name .git \) -prune -o -type f -perm -u+x \
              ! -name '*.so' ! -name '*.so.*' ! -name '*.sh' ! -name '*.py' -print0 | sort -z)
          }

          # Prints the least deep file whose path ends like this.
          nearest() {
            find . -type f -path "*/$1" -printf '%d %p\n' | sort -n | sed -n '1s/^[0-9]* //p'
          }

          try_ctest() {
            local list pattern tests
            list=$(nearest CTestTestfile.cmake)
            [[ $list ]] || return 0
            pattern=^$(printf '%s' "$name" | sed 's/[][\\.*+?^$|()]/\\&/g')\$
            tests=$(ctest --test-dir "${list%/*}" --show-only -R "$pattern") || return 0
            if grep -qE '^ *Test +#[0-9]+: ' <<<"$tests"; then
              sanitize ctest --test-dir "${list%/*}" --verbose --no-tests=error -R "$pattern"
            fi
          }

          try_pytest() {
            local file=${name%%::*} path listing pytest=(python3 -m pytest)
            [[ $name == *.py::?* && /$file != */../* ]] || return 0
            path=$(nearest "$file")
            [[ $path == */"$file" ]] || return 0
            if [[ $TEST_COMMAND =~ ([[:alnum:]_./-]*python[0-9.]* -m pytest|[[:alnum:]_./-]*pytest) ]]; then
              read -ra pytest <<<"${BASH_REMATCH[1]}"
              [[ ${pytest[0]} != [!/]*/* ]] || pytest[0]=$PWD/${pytest[0]}
            fi
            cd "${path%"$file"}"
            # After "./", a name is neither an option nor an @file of options.
            if listing=$("${pytest[@]}" --collect-only -q "./$name" 2>&1); then
              sanitize "${pytest[@]}" -v "./$name"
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
              "Give its whole name, with no wildcards"
            exit 2
          fi
          exit "$status"

      # Warpwatch reads the log's last such line. This step runs after a time-out too.
      - name: Print the result
        if: always() && inputs.experiment != 'sanitize'
        run: |
          work=$RUNNER_TEMP/warpwatch-experiment
          if [[ -s $work/result.json ]]; then
            word=result text=$(head -c 262145 "$work/result.json" | base64 -w0)
          else
            touch "$work/progress"
            word=error text=$(tail -n 1 "$work/progress" | tail -c 2000 | base64 -w0)
          fi
          printf '\nwarpwatch-%s %q %s\n' "$word" "$EXPERIMENT_REQUEST" "$text"
