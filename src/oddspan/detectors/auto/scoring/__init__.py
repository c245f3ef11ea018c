"""The scorers, and their pooling across channels."""
