"""From the rows of a table to molecular graphs."""
