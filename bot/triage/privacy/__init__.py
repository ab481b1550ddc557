"""What the public may be told of a log that it cannot read."""
