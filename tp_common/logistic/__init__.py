"""Logistic regression: its predictions, its likelihood, an L-BFGS solver and the choice of C."""
