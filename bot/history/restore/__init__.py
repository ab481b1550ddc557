"""The queries for catching up after a database has been restored or lost."""
