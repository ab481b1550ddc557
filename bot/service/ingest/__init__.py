"""Records what GitHub and the CI systems report: events, runs, and the logs of their jobs."""
