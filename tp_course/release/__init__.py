"""Build the student edition."""
