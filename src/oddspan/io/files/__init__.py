"""Whole files, in each format."""
