"""Commands from comments and Slack."""
