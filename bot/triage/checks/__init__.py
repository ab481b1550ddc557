"""The rules of the `Warpwatch` check. A wrong pass merges a bug, so every doubt blocks."""
