"""The calls that the top-level package exports."""
