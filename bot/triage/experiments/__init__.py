"""The rules of experiments: their budget, their runs, and what their results mean."""
