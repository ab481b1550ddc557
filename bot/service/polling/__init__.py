"""Finds by polling the events that webhooks would have brought, for `warpwatch sync`."""
