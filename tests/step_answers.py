"""Correct answers to the steps, written from the lessons' text and not from the keys."""

RANKING = """
import numpy as np

def compute_ranked_ap(ranked_labels):
    labels = list(ranked_labels)
    precisions = [sum(labels[: r + 1]) / (r + 1) for r, label in enumerate(labels) if label]
    return sum(precisions) / len(precisions)

def compute_alphas(ranked_labels):
    labels = list(ranked_labels)
    return [labels[r:].count(1 - y) - labels[:r].count(1 - y) for r, y in enumerate(labels)]

def take_subgradient_step(w, psi_violating, psi_true, eta, llambda):
    return (1 - eta * llambda) * w + eta * (psi_true - psi_violating)

def compute_slot_gains(s, t_j, j, N):
    P, gains = len(s), [0.0]
    for k in range(P, 0, -1):
        gain = (k / (k + j - 1) - k / (k + j)) / P - 2 * (s[k - 1] - t_j) / (P * N)
        gains.insert(0, gains[0] + gain)
    return gains

def merge_by_slots(positives, negatives, slots):
    ranking = []
    for slot in range(1, len(positives) + 2):
        ranking += [*negatives[slots == slot], *positives[slot - 1 : slot]]
    return ranking
"""
USPS = """
import numpy as np

def estimate_gradient(function, w, h):
    return np.array([function(w + e) - function(w - e) for e in h * np.eye(len(w))]) / (2 * h)

def build_logistic_layer(w, b):
    import keras

    class Unit(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.w, self.b = self.add_weight(w.shape), self.add_weight((), "zeros")
            self.w.assign(w), self.b.assign(b)

        def call(self, X):
            return keras.ops.sigmoid(keras.ops.sum(X * self.w, axis=1) + self.b)

    return Unit()

def compute_full_log_density(X, mean, covariance):
    from scipy.stats import multivariate_normal

    return np.atleast_1d(multivariate_normal(mean, covariance).logpdf(X))
"""
STEP_ANSWERS = {"ranking": RANKING, "tme8": USPS}
