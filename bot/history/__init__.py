"""What we remember: tables, migrations and queries."""
