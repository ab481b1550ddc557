"""Queues and retries the use cases. The only package that knows DBOS."""
