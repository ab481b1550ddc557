"""The aiohttp app: webhooks, health, metrics and the dashboard."""
