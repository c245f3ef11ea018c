"""What is expected of a channel: seasons, modes, level and spread."""
