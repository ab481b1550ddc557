"""The queries of maintenance: what was missed, what is misdated and what is old."""
