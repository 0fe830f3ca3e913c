"""What ``python -m tp_tme8.run`` does: the experiment, its figures and its report."""
