"""Single columns of text: names, numbers, units and times."""
