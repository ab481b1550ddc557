"""Reading chat commands, and the rules on who may give them and how often."""
