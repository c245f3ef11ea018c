"""From a series to regular, filled, scaled arrays."""
