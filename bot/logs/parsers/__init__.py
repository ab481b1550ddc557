"""A parser for each tool that is not a test runner."""
