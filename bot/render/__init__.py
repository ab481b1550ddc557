"""Words for people, and the escaping that keeps hostile text inert."""
