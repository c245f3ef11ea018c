"""Rows that arrive a few at a time."""
