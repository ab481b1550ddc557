"""The load benchmark: rates beside their baselines, delays, and memory."""
