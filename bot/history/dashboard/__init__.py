"""The dashboard's queries. Their results become its JSON, so add fields but never rename one."""
