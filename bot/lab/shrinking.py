"""Delta debugging: finds a few of the earlier tests with which a failure still shows."""

from collections.abc import Callable, Iterator

Tests = tuple[str, ...]


def shrink(tests: Tests, fails_after: Callable[[Tests], bool]) -> Tests:
    """Drop tests, keeping their order, until the failure needs each one that is left.

    The failure is known to show after all of `tests`, and not after none.
    """
    pieces = 2
    while len(tests) > 1:
        for fewer, next_pieces in _smaller(tests, pieces):
            if fails_after(fewer):
                tests, pieces = fewer, min(next_pieces, len(fewer))
                break
        else:
            if pieces == len(tests):
                break
            pieces = min(2 * pieces, len(tests))
    return tests


def _smaller(tests: Tests, pieces: int) -> Iterator[tuple[Tests, int]]:
    """Yield each piece, and then all but each. The test at fault most often ran just before."""
    cuts = [(len(tests) * n // pieces, len(tests) * (n + 1) // pieces) for n in range(pieces)]
    for start, end in reversed(cuts):
        yield tests[start:end], 2
    for start, end in cuts if pieces > 2 else ():
        yield tests[:start] + tests[end:], pieces - 1
