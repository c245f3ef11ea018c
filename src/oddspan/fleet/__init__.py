"""Many series at once: detecting in each, and comparing each with its peers."""
