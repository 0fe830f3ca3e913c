"""Minimise the regularised loss, with a bound on the distance to the optimum."""
