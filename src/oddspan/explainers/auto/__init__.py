"""The default explainer."""
