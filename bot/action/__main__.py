"""`python -m bot.action STEP`. Only that step is imported, as `analyze` has a light install."""

import sys
from importlib import import_module
from io import TextIOWrapper

import typer

if isinstance(sys.stdout, TextIOWrapper):  # A log can hold any character, whatever the locale.
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")
try:
    sys.exit(import_module(f"bot.action.{sys.argv[1]}").main(*sys.argv[2:]))
except typer.Exit as stop:
    sys.exit(stop.exit_code)
