"""The `Warpwatch` check, on pull requests and in merge queues."""
