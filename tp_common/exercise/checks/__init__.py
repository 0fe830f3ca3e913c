"""Run test cases on an answer, and diagnose its failures."""
