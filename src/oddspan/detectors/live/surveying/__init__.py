"""What is done now and then, with the code of ``auto``: learn from the rows that are kept."""
