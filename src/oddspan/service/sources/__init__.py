"""What a watch reads from."""
