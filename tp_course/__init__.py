"""What ``python -m LAB.exercise`` runs: lessons, the student edition and grading."""
