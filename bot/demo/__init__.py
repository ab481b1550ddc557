"""Local stand-ins for the services around Warpwatch, and the stories that the demo plays."""
