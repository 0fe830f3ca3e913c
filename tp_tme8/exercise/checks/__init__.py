"""The checks of the USPS tasks. They contain no solution."""
