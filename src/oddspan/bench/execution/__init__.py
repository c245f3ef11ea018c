"""Running jobs, here or on a cluster."""
