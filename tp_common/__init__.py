"""Code that both labs share: datasets, backends, logistic regression, reports, the checker."""

__version__ = "0.4.0"
