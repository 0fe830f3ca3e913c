"""The fast implementations: compiled inference, sorting, losses on scores, and the solver."""
