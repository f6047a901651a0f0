"""From what the user asked for to a record of each cell."""
