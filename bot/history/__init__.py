"""Warpwatch's database: its tables, migrations and queries."""
