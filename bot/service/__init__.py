"""The handlers. Each does one piece of work, and returns the work that follows."""
