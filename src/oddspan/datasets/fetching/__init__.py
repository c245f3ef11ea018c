"""Downloading datasets from their publishers."""
