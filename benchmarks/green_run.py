"""Time a green `warpwatch run` beside the bare command.

    python benchmarks/green_run.py [--rounds N]

The two take turns, and both write to a pipe that is read as fast as it fills. Each figure is a
median. empty: a command that does nothing, which shows the fixed cost. tests: five seconds of
tests that print 10,000 lines. flood: 500 MB of output and no other work.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

WARPWATCH = [str(Path(sys.executable).with_name("warpwatch")), "run", "--"]
TESTS = """
import time
began = time.monotonic()
for number in range(1, 10_001):
    while time.monotonic() < began + number / 2000:
        pass
    print(f"[       OK ] Suite.Test{number} (0 ms)", flush=True)
"""
COMMANDS = {
    "empty": ["true"],
    "tests": [sys.executable, "-c", TESTS],
    "flood": ["sh", "-c", "yes '[       OK ] Suite.Test (0 ms)' | head -c 500000000"],
}


def seconds(words: list[str]) -> float:
    began = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, bufsize=0) as child:
        while child.stdout and child.stdout.read(1024**2):
            pass
    if child.returncode:
        sys.exit(f"{words[0]} exited with {child.returncode}")
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a green `warpwatch run`.")
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print(f"{'':8}{'bare':>9}{'with run':>10}{'added':>9}{'ratio':>8}")
    for name, words in COMMANDS.items():
        pairs = [(seconds(words), seconds([*WARPWATCH, *words])) for _ in range(rounds)]
        bare, wrapped = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name:8}{bare:8.3f}s{wrapped:9.3f}s{wrapped - bare:8.3f}s{wrapped / bare:8.2f}")


if __name__ == "__main__":
    main()
