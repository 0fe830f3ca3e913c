"""What ``python -m tp_ranking.run`` does: the experiment, its figures and its report."""
