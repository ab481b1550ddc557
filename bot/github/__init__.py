"""GitHub's API, as an App sees it."""
