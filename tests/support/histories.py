"""Real git histories with planted faults, for `bisect` and `verify`."""

import json
import subprocess
from pathlib import Path

from tests.support.cli import warpwatch

# This prints what GoogleTest would, in a few milliseconds. The file `state` says how Copy.Gathers
# ends, and `1/4` in it means on every fourth run. `other` fails a second test.
SCRIPT = r"""
read -r state every <"${1:-state}"
echo >>"$COUNTS/runs"
[ -z "$every" ] || [ $(($(wc -l <"$COUNTS/runs") % ${every#1/})) = 0 ] || state=passes
run() { echo "[ RUN      ] $1"; }
failed() { printf '%s\n[  FAILED  ] %s (1 ms)\n' "$2" "$1"; status=1; }
echo "[==========] Running 2 tests from 1 test suite."
if [ -e other ]; then run Host.Parses; failed Host.Parses "host.cpp:3: Failure"; fi
[ "$state" = absent ] || run Copy.Gathers
case $state in
  passes) echo "[       OK ] Copy.Gathers (1 ms)" ;;
  skipped) echo "[  SKIPPED ] Copy.Gathers (1 ms)" ;;
  fails) failed Copy.Gathers "copy.cpp:$$: Failure
Expected equality of these values:
  rows
    Which is: $$" ;;
  throws) failed Copy.Gathers 'unknown file: Failure
C++ exception with description "no such column" thrown in the test body.' ;;
  hangs) setsid sleep 600 & echo $! $$ >"$COUNTS/pids"; exec sleep 600 ;;
  signals) setsid sleep 600 & echo $! $$ >"$COUNTS/pids"; kill "-$SIGNAL" $PPID; exec sleep 600 ;;
esac
echo "[==========] 2 tests from 1 test suite ran. (2 ms total)"
exit "${status:-0}"
"""
TESTS = ("--", "sh", "tests.sh")
COUNTED_BUILD = 'echo "$WARPWATCH_COMMIT" >>"$COUNTS/builds"; test ! -e broken'


class History:
    def __init__(self, folder, counts):
        self.folder, self.counts = folder, counts
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.folder, text=True).strip()

    def write(self, files):
        """Write each file, or delete it if its text is None."""
        for name, text in files.items():
            path = self.folder / name
            if text is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)

    def commit(self, files=None, message="Change something"):
        self.write(files or {})
        if files:
            self.git("update-index", "--add", "--remove", "--replace", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def line(self, *states):
        """Add a commit for each state of the script's test. A `broken` one does not build."""
        commits = []
        for state in states:
            broken = "" if state == "broken" else None
            commits.append(
                self.commit({"tests.sh": SCRIPT, "state": f"{state}\n", "broken": broken})
            )
        return commits

    def merge(self, branch, files=None):
        self.git("merge", "--quiet", "--no-ff", "--no-commit", "-X", "ours", branch)
        return self.commit(files, f"Merge {branch}")

    def snapshot(self):
        """Return all that an experiment must leave as it was."""
        files = {
            path: path.readlink() if path.is_symlink() else path.read_bytes()
            for path in self.folder.rglob("*")
            if ".git" not in path.parts and (path.is_symlink() or path.is_file())
        }
        return files, self.git("status", "--porcelain=v2", "--branch", "--ignore-submodules=none")

    @property
    def builds(self):
        listing = self.counts / "builds"
        return listing.read_text().split() if listing.exists() else []

    def survivors(self):
        pids = (self.counts / "pids").read_text().split()
        return [pid for pid in pids if Path("/proc", pid).exists()]


def experiment(name, *arguments):
    """Run an experiment, and return its JSON with its exit status as `status`."""
    done = warpwatch(name, "--format", "json", *arguments)
    assert done.out, done.err
    return json.loads(done.out) | {"status": done.status, "said": done.err}
