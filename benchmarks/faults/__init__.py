"""The fault run: nothing lost and nothing done twice, whatever breaks."""
