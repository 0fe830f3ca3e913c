"""The checks of the ranking tasks. They contain no solution."""
