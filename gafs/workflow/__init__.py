"""A whole study: hold out test rows, select, estimate the error, and predict new rows."""
