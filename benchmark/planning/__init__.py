"""From the user's request to the grid's cells, each with all that decides its runs."""
