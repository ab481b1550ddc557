"""Score `warpwatch analyze` against labelled logs (see tests/fixtures/README.md).

    python benchmarks/accuracy.py [FOLDER...] [--as actions|jenkins|buildkite|windows] [-v]

--as formats each log as that CI system would; the scores should not move.
Exits 1 if a row is under --min, or if a rerun is advised for a real fault.
"""

import argparse
import itertools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
FOLDERS = [FIXTURES / "captured", FIXTURES / "reported", FIXTURES / "ecosystem"]
COMMAND = str(Path(sys.executable).with_name("warpwatch"))
STYLES = {
    "plain": (b"", b"", b"\n"),
    "actions": (b"\xef\xbb\xbf", b"2026-10-02T16:13:02.1234567Z ", b"\n"),
    "jenkins": (b"", b"[2026-10-02T16:13:02.123Z] ", b"\n"),
    "buildkite": (b"", b"\x1b_bk;t=1790957582123\x07", b"\r\n"),
    "windows": (b"\xef\xbb\xbf", b"", b"\r\n"),
}
STAMPED = re.compile(rb"^(\xef\xbb\xbf)?(\[?\d{4}-\d\d-\d\dT\d\d:|\x1b_bk;)", re.M)
SAFETY = "no rerun advised for a real fault"


def restyle(data, style):
    if style == "plain" or STAMPED.search(data):
        return data
    start, prefix, end = STYLES[style]
    lines = data.removesuffix(b"\n").split(b"\n")
    return start + b"".join(prefix + line.removesuffix(b"\r") + end for line in lines)


def analyze(command, paths):
    done = subprocess.run(
        [*shlex.split(command), "analyze", "--format", "json", *map(str, paths)],
        capture_output=True,
        text=True,
    )
    if done.returncode not in (0, 1) or not done.stdout.strip():
        sys.exit(f"analyze exited {done.returncode}: {done.stderr.strip()[-300:]}")
    logs = json.loads(done.stdout)["logs"]
    if len(logs) != len(paths):
        sys.exit(f"analyze gave {len(logs)} entries for {len(paths)} logs")
    return logs


def normal(key, value):
    if value is None:
        return None
    if key == "file":
        return re.split(r"[/\\]", value)[-1]
    if key == "function":
        return value.split("::")[-1]
    if key == "error":  # the driver's and the runtime's name for one error are equal
        name = value.lower().replace("_", "").removeprefix("cudaerror")
        return {"launchfailed": "launchfailure", "outofmemory": "memoryallocation"}.get(name, name)
    return value


def details(want, got):
    keys = [key for key in ("function", "file", "line", "test", "error") if key in want]
    return {key: normal(key, want[key]) == normal(key, got.get(key)) for key in keys}


def fits(want, got):
    return got["kind"] in (want["kind"], *want.get("also", ()))


def pair_up(wanted, found):
    """Match labelled causes to reported ones, one to one, closest first."""
    options = sorted(
        (-sum(details(want, got).values()), i, j)
        for i, want in enumerate(wanted)
        for j, got in enumerate(found)
        if fits(want, got)
    )
    pairs = {}
    for _, i, j in options:
        if i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs


def judge(label, result, identities):
    """Yield (row, held, note) for one log."""
    wanted = label["causes"]
    found = [finding for finding in result["findings"] if finding["role"] == "cause"]
    kinds = f"want {[c['kind'] for c in wanted]}, got {[c['kind'] for c in found]}"
    leads = bool(found) and any(fits(want, found[0]) for want in wanted)
    yield "leads with a true cause, or none", leads if wanted else not found, kinds
    pairs = pair_up(wanted, found)
    for j in range(len(found)):
        yield "reported causes that are true", j in pairs.values(), kinds
    for i, want in enumerate(wanted):
        got = found[pairs[i]] if i in pairs else {}
        yield "true causes reported", bool(got), kinds
        for key, held in details(want, got).items():
            note = f"{key}: want {want[key]!r}, got {got.get(key)!r}"
            yield "function, file, line, test, error", held, note
        if "bug" in want:
            identities.append((want["bug"], got.get("fingerprint"), label["log"]))
    listed = {
        "failed_tests": {test["name"] for test in result["tests"]},
        "victims": {test["name"] for test in result["tests"] if test["victim"]},
    }
    for key, names in listed.items():
        if key in label:
            differ = sorted(names ^ set(label[key]))
            yield "failed tests and victims", not differ, f"{key} differ by {differ[:4]}"
    for key in ("seed", "retry"):
        if key in label:
            note = f"{key}: want {label[key]}, got {result[key]}"
            yield "seed and retry", result[key] == label[key], note
    if label.get("retry") is False:
        yield SAFETY, not result["retry"], kinds


def judge_identities(identities):
    """Yield (row, held, note): splits by pair of labelled causes, merges by bug."""
    bugs_of = defaultdict(set)
    for bug, fingerprint, _ in identities:
        if fingerprint:
            bugs_of[fingerprint].add(bug)
    for a, b in itertools.combinations(identities, 2):
        if a[0] == b[0]:
            yield "one bug, one fingerprint", bool(a[1]) and a[1] == b[1], f"{a[2]} and {b[2]}"
    for bug in sorted(set().union(*bugs_of.values())):
        others = set().union(*(bugs for bugs in bugs_of.values() if bug in bugs)) - {bug}
        yield "two bugs, two fingerprints", not others, f"{bug} shares with {sorted(others)}"


def labels_of(folder):
    lines = (folder / "labels.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines if line.strip()]


def checks_of(folder, style, command=COMMAND):
    """Return (row, held, note) for everything that the folder's labels say."""
    labels = labels_of(folder)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{n}.log") for n in range(len(labels))]
        for label, path in zip(labels, paths, strict=True):
            path.write_bytes(restyle((folder / label["log"]).read_bytes(), style))
        results = analyze(command, paths)
    identities, checks = [], []
    for label, result in zip(labels, results, strict=True):
        for row, held, note in judge(label, result, identities):
            checks.append((row, held, f"{label['log']}: {note}"))
    return [*checks, *judge_identities(identities)]


def score(folder, args):
    rows = defaultdict(list)
    for row, held, note in checks_of(folder, args.style, args.command):
        rows[row].append(held)
        if args.verbose and not held:
            print(f"  miss [{row}] {note}")
    print(f"{folder.name}: {len(labels_of(folder))} logs, {args.style}")
    for row, held in rows.items():
        percent = 100 * sum(held) / len(held)
        print(f"  {row:38}{sum(held):4}/{len(held):<4}{percent:6.1f}%")
        yield percent - (100 if row == SAFETY else args.min), percent, f"{folder.name}, {row}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--command", default=COMMAND)
    parser.add_argument("--as", dest="style", choices=STYLES, default="plain")
    parser.add_argument("--min", type=float, default=95)
    parser.add_argument("-v", "--verbose", action="store_true")
    args = parser.parse_args()
    folders = args.folders or FOLDERS
    margin, percent, row = min([row for folder in folders for row in score(folder, args)])
    print(f"weakest: {percent:.1f}% ({row})")
    return int(margin < 0)


if __name__ == "__main__":
    sys.exit(main())
