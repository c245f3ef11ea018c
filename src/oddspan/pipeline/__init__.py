"""Preparation, detector, threshold and explainer, put together."""
