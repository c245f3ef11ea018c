"""Published detectors that need no neural network."""
