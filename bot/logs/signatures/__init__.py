"""Signatures recognise a failure from one line. Ours are the TOML files in this folder."""
