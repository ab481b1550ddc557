"""The rules, as pure functions: verdicts, reruns, an issue's life, commands."""
