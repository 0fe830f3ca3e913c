"""Correct answers to the USPS exercise."""

VECTORISED = """
import numpy as np

def learnGauss(X, Y):
    theta = []
    for c in np.unique(Y):
        m, v = X[Y == c].mean(axis=0), X[Y == c].var(axis=0)
        theta.append((m, np.where(v == 0, 1, v)))
    return np.array(theta)

def logpobs(X, theta):
    return np.array([-0.5 * (np.log(2 * np.pi * v) + (X - m) ** 2 / v).sum(1) for m, v in theta])

def log_likelihood(X, y, w, b):
    z = X @ w + b
    return (y * z - np.logaddexp(0, z)).sum()

def gradient(X, y, w, b):
    f = 1 / (1 + np.exp(-(X @ w + b)))
    return (y - f) @ X, (y - f).sum()

def ascend(X, y, w, b, step, max_iter, tol):
    L = [log_likelihood(X, y, w, b)]
    for _ in range(max_iter):
        dw, db = gradient(X, y, w, b)
        w, b = w + step * dw, b + step * db
        L.append(log_likelihood(X, y, w, b))
        if abs(L[-1] - L[-2]) < tol * abs(L[-2]):
            break
    return w, b, L

def one_against_all(X, Y, step, max_iter):
    models = []
    for c in np.unique(Y):
        models.append(ascend(X, 1.0 * (Y == c), np.zeros(X.shape[1]), 0, step, max_iter, 0)[:2])
    return np.array([w for w, b in models]), np.array([b for w, b in models])

def generate(X, Y, label, count, rng):
    m, v = X[Y == label].mean(axis=0), X[Y == label].var(axis=0)
    return np.clip(m + np.sqrt(v) * rng.normal(size=(count, len(m))), X.min(), X.max())

def reject(probabilities, min_top, min_gap):
    second, top = np.sort(probabilities, axis=0)[-2:]
    return (top <= min_top) | (top - second < min_gap)
"""

LOOPS = """
import math
import numpy as np

def learnGauss(X, Y):
    groups = [np.float32([x for x, y in zip(X, Y) if y == c]) for c in sorted(set(Y))]
    return [(list(g.mean(0)), [v or 1 for v in g.var(0)]) for g in groups]

def logpobs(X, theta):
    def one(x, means, variances):
        terms = zip(x, means, variances)
        return sum(-math.log(2 * math.pi * v) / 2 - (p - m) ** 2 / v / 2 for p, m, v in terms)
    return [[one(x, *model) for x in X] for model in theta]

def f(x, w, b):
    return min(max(0.5 + 0.5 * math.tanh((np.dot(x, w) + b) / 2), 1e-15), 1 - 1e-15)

def log_likelihood(X, y, w, b):
    return sum(math.log(f(x, w, b) if t else 1 - f(x, w, b)) for x, t in zip(X, y))

def gradient(X, y, w, b):
    errors = [t - f(x, w, b) for x, t in zip(X, y)]
    return [sum(e * x[j] for e, x in zip(errors, X)) for j in range(len(w))], sum(errors)

def ascend(X, y, w, b, step, max_iter, tol):
    w, history = w.copy(), [log_likelihood(X, y, w, b)]
    while len(history) <= max_iter:
        print("iteration", len(history))
        dw, db = gradient(X, y, w, b)
        w += step * np.array(dw)
        b += step * db
        history += [log_likelihood(X, y, w, b)]
        if abs(history[-1] / history[-2] - 1) < tol:
            break
    return list(w), b, np.array(history)

def one_against_all(X, Y, step, max_iter):
    start = np.zeros(len(X[0]))
    runs = [ascend(X, np.where(Y == c, 1, 0), start, 0, step, max_iter, 0) for c in sorted(set(Y))]
    return [run[0] for run in runs], [run[1] for run in runs]

def generate(X, Y, label, count, rng):
    own = X[Y == label]
    images = [np.random.normal(own.mean(0), own.std(0)) for _ in range(count)]
    return np.minimum(np.maximum(images, X.min()), X.max())

def reject(probabilities, min_top, min_gap):
    columns = [sorted(column, reverse=True) for column in probabilities.T]
    return [not (c[0] > min_top and c[0] - c[1] >= min_gap) for c in columns]
"""
