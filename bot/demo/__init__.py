"""Local stand-ins for the services around Warpwatch, and the story that the demo plays."""
