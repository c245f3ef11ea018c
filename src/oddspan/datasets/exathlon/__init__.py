"""Exathlon: traces of Spark applications, raw or as extracts, and its learning settings."""
