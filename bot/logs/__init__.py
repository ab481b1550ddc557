"""Pure log reading: bytes in, findings and test results out."""
