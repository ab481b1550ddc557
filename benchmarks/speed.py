"""Time `warpwatch analyze` beside ripgrep, on two generated Actions logs and on real ones.

    python benchmarks/speed.py [--command CMD] [--mb N] [--keep FOLDER] [--real FOLDER]

quiet: build output, with one real fault near the end. flood: passing tests and
harmless sanitizer reports around that fault. real: the *.log files of a folder,
ten times over, in one call. ripgrep only counts the lines that match PATTERNS, on
one thread. Exits 1 if a goal is missed or the fault is.
"""

import argparse
import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CAPTURED = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "captured"
COMMAND = str(Path(sys.executable).with_name("warpwatch"))
MAX_TIMES_RIPGREP = {"real": 10.0, "quiet": 1.5, "flood": 8.0}
MAX_MB = 150
PATTERNS = [
    r"========= (Invalid|Program hit|Uninitialized|Leaked|Barrier|(Error|Warning): )",
    r"\[ +(RUN|OK|FAILED|SKIPPED) +\]",
    r"Test +#[0-9]+: ",
    r"(FAILED|ERROR|PASSED) [^ ]+::",
    r"(cuda|hip)Error[A-Z][A-Za-z]+|CUDA_ERROR_[A-Z_]+|CU[A-Z]+_STATUS_[A-Z_]+",
    r"illegal (memory access|instruction)|device-side assert|misaligned address",
    r"[Oo]ut of memory|No space left|Segmentation fault|core dumped|Killed",
    r"(Address|Thread|Leak|UndefinedBehavior)Sanitizer|runtime error: ",
    r"NCCL (error|WARN)|Watchdog caught|NVRM: Xid|Memory access fault",
    r"(fatal )?error( [A-Z0-9]+)?: |undefined reference|CMake Error",
    r"Assertion .* failed|terminate called|Traceback \(most recent",
    r"Connection (reset|refused|timed out)|Could not resolve|HTTP [45][0-9][0-9]",
    r"##\[(error|group|endgroup)\]",
]


def stamp(lines, rng):
    return "".join(
        f"2026-10-02T16:13:02.{rng.randrange(10**7):07}Z {line}\n" for line in lines
    ).encode()


def build_lines(rng):
    for _ in range(2000):
        name = f"{rng.choice(['copy', 'sort', 'join', 'error_codes', 'io'])}_{rng.randrange(9999)}"
        yield rng.choice([
            f"[{rng.randrange(900)}/900] Building CUDA object "
            f"CMakeFiles/gpulib.dir/src/{name}.cu.o",
            f"nvcc -O3 -std=c++20 -Werror=all-warnings -Iinclude -arch=sm_90 "
            f"-c src/{name}.cu -o {name}.o",
            f"  + lib{name}  1.{rng.randrange(40)}.0  h{rng.getrandbits(28):07x}_0  "
            f"{rng.randrange(900)}kB",
            f"-- Installing: /opt/env/include/gpulib/detail/{name}.hpp",
        ])  # fmt: skip


def flood_lines(rng):
    noise = (CAPTURED / "memcheck_harmless_api_errors.log").read_text().splitlines()
    start = next(n for n, line in enumerate(noise) if "Program hit cudaErrorNotReady" in line)
    report = noise[start : noise.index("========= ", start) + 1]
    for _ in range(200):
        test = f"Suite{rng.randrange(300)}.Case{rng.randrange(300)}"
        yield from [
            f"[ RUN      ] {test}",
            *report,
            f"[       OK ] {test} ({rng.randrange(90)} ms)",
        ]


def write_log(path, lines, megabytes):
    rng = random.Random(1)
    blocks = [stamp(lines(rng), rng) for _ in range(40)]
    with path.open("wb") as log:
        while log.tell() < megabytes * 1e6:
            log.write(rng.choice(blocks))
        fault = (CAPTURED / "memcheck_fill_write_int.log").read_text().splitlines()
        log.write(stamp(fault, rng))


def run(command):
    """Return seconds, the largest process's peak MB, and the output."""
    with tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        _, _, usage = os.wait4(subprocess.Popen(command, stdout=out).pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        return seconds, usage.ru_maxrss / 1024, out.read()


def measure(name, paths, command):
    ripgrep = ["rg", "-j1", "-a", "--no-unicode", "-c", *(f"-e{p}" for p in PATTERNS), *paths]
    ours = [*shlex.split(command), "analyze", "--format", "json", *paths]
    pairs = [(run(ours), run(ripgrep)) for _ in range(3)]
    ratio = statistics.median(a[0] / b[0] for a, b in pairs)
    peak = max(a[1] for a, _ in pairs)
    findings = json.loads(pairs[0][0][2])["logs"][0]["findings"]
    causes = [f["function"] for f in findings if f["role"] == "cause"]
    right = name == "real" or causes == ["fill_kernel"]
    held = right and ratio <= MAX_TIMES_RIPGREP[name] and peak <= MAX_MB
    seconds = statistics.median(a[0] for a, _ in pairs)
    goal = MAX_TIMES_RIPGREP[name]
    text = f"{name}: {seconds:.2f} s, {ratio:.2f}x ripgrep's time (goal {goal}), {peak:.0f} MB"
    return held, text + ("" if right else ", WRONG CAUSES")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--command", default=COMMAND)
    parser.add_argument("--mb", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="write the logs here and leave them")
    parser.add_argument("--real", type=Path, help="also time the real logs in this folder")
    args = parser.parse_args()
    results = []
    if args.real:
        results.append(measure("real", sorted(args.real.glob("*.log")) * 10, args.command))
    with tempfile.TemporaryDirectory() as scratch:
        for name, lines in (("quiet", build_lines), ("flood", flood_lines)):
            path = Path(args.keep or scratch, f"{name}.log")
            write_log(path, lines, args.mb)
            results.append(measure(name, [path], args.command))
    print("; ".join(text for _, text in results))
    return int(not all(held for held, _ in results))


if __name__ == "__main__":
    sys.exit(main())
