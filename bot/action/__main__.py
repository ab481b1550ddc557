"""`python -m bot.action STEP`. Only that step is imported, as `analyze` has a light install."""

import sys
from importlib import import_module

import typer

from bot.cli.output import use_utf8

use_utf8()
try:
    sys.exit(import_module(f"bot.action.{sys.argv[1]}").main(*sys.argv[2:]))
except typer.Exit as stop:
    sys.exit(stop.exit_code)
