"""What a command's exit status means in a shell, and the line in which GitHub Actions gives it."""

TIMED_OUT = 124
"""`timeout` exits with this status. A shell's own statuses, and those for signals, are higher."""
NOT_EXECUTABLE = 126
NOT_FOUND = 127
SIGNAL_BASE = 128
"""A shell reports a death by a signal as this plus the signal's number."""

STEP_FAILED = "Process completed with exit code "


def shell_status(returncode: int) -> int:
    """Convert Python's return code, which is negative for a signal, to a shell's status."""
    return returncode if returncode >= 0 else SIGNAL_BASE - returncode


def step_ending(status: int | None) -> bytes:
    """Give the line with which GitHub Actions ends a failed step. A step that passes has none."""
    return f"{STEP_FAILED}{status}.".encode() if status else b""
