"""Inferring the schema of a table, and applying it: times, channels, labels and series."""
