"""The use cases. Each returns its follow-up work."""
