"""`python -m bot.cli`, for where the `warpwatch` script is not on the path."""

from bot.cli import main

main()
