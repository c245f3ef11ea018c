"""Pure functions of labels, flags, scores and explanations. ``catalog`` has them by name."""
