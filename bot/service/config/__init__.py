"""Which config file holds for a repository, whether we may write, and broken files."""
