"""Ridge regression with exact held-out predictions, and the columns that it sees."""
