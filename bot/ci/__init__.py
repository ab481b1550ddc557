"""CI systems behind one protocol."""
