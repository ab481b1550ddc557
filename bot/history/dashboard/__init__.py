"""What the dashboard shows. Its values become its JSON, so add fields but never rename one."""
