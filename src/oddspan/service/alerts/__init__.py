"""Telling people about events, at least once."""
