"""How text for people is printed: in colour and to the window's width, if there is a window."""

import os
import shutil
import sys


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def width(*, otherwise: int) -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else otherwise
