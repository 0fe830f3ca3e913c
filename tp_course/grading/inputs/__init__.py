"""Read the submissions, their written answers and the teacher's entries."""
