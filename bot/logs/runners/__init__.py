"""One file for each test runner: how to read its output, and how to run its tests again."""
