"""`warpwatch run`: runs a job's tests, and lets only the quarantined failures through."""
