"""Paths as logs print them, on any operating system."""


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
