"""Reads where a job ran. These rules only take notes, and never hide a line from another rule."""
