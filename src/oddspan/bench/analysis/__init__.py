"""Tables, statistics and comparisons of stored results."""
