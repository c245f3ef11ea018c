"""The causal form of the default detector, updated row by row for many series at once."""
