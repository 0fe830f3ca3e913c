"""Isolate a submission from the solutions, the teacher's files and other submissions."""
