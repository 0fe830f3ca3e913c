"""The USPS classifiers"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB

from benchmarks.measure import (
    Row,
    build_cost_row,
    build_speed_up_row,
    limit_scipy_threads,
    measure_times,
)
from tp_common.datasets import Dataset, load_dataset
from tp_tme8 import GaussianClassifier, LogisticClassifier

SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky")


def measure_gaussian(data: Dataset, by_columns: bool = False) -> Row:
    train, test = (np.asfortranarray(X) if by_columns else X for X in (data.x_train, data.x_test))

    def run(model: Any) -> None:
        model.fit(train, data.y_train).predict(test)

    times = measure_times(
        partial(run, GaussianClassifier()), partial(run, GaussianNB()), round_count=100
    )
    label = f"Fit and predict, faster than `GaussianNB`, {len(data.y_train):,} of {data.name}"
    return build_speed_up_row(label + ", stored by columns" * by_columns, *times)


def measure_ascent(X: Any, y: Any) -> Row:
    W, residuals = X[:10].copy(), np.ones((10, len(X)))

    def products() -> None:
        for _ in range(120):
            W @ X.T, residuals @ X

    times = measure_times(lambda: LogisticClassifier("ascent", step=5e-5).fit(X, y), products)
    return build_cost_row("120 updates of the ascent / their 240 products", *times)


def measure_lbfgs(X: Any, y: Any) -> Iterator[Row]:
    def objective(W: Any, b: Any) -> float:
        margins = (X @ W.T + b) * np.where(y[:, None] == np.unique(y), 1, -1)
        return float(np.logaddexp(0, -margins).sum() + (W**2).sum() / 2)

    def baseline_objective(model: Any) -> float:
        parts = zip(*((m.coef_, m.intercept_) for m in model.estimators_), strict=True)
        return objective(*map(np.concatenate, parts))

    own = LogisticClassifier("lbfgs").fit(X, y)
    reached, baselines = objective(own.coef_, own.intercept_), {}
    for solver in SOLVERS:  # each at the loosest tolerance that reaches the same objective
        for tol in (1e-3, 3e-4, 1e-4, 3e-5, 1e-5):
            baseline = OneVsRestClassifier(
                LogisticRegression(solver=solver, tol=tol, max_iter=1000)
            )
            if baseline_objective(baseline.fit(X, y)) <= reached * 1.001:
                baselines[solver] = baseline
                break

    with limit_scipy_threads():
        fits = (partial(model.fit, X, y) for model in (own, *baselines.values()))
        own_time, *times = measure_times(*fits, round_count=3)
    best = list(baselines)[np.argmin(times)]
    yield build_speed_up_row(
        f'`"lbfgs"`, faster than scikit-learn\'s best ({best})', own_time, min(times)
    )
    excess = reached / min(map(baseline_objective, baselines.values())) - 1
    yield Row("Its objective, above the baselines' lowest", excess, format_string="{:+.0e}")


def measure_softmax(X: Any, y: Any) -> Row:
    models = LogisticClassifier(), LogisticRegression(max_iter=1000)
    with limit_scipy_threads():
        times = measure_times(*(partial(model.fit, X, y) for model in models), round_count=3)
    return build_speed_up_row("`LogisticClassifier()`, faster than `LogisticRegression`", *times)


def measure_rows() -> Iterator[Row]:
    data = load_dataset("usps").scale_pixels("float64")
    yield measure_gaussian(data)
    yield measure_gaussian(data, by_columns=True)  # as in a data frame
    yield measure_gaussian(data.select_training_rows(200))
    yield measure_gaussian(load_dataset("mnist").scale_pixels("float64"))
    yield measure_ascent(data.x_train, data.y_train)
    yield measure_softmax(data.x_train, data.y_train)
    yield from measure_lbfgs(data.x_train, data.y_train)
