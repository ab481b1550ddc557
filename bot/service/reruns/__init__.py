"""Automatic reruns, and those that people request."""
