"""Other shapes of data"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.data import load_tables
from benchmarks.measure import (
    Row,
    build_speed_up_row,
    flag_unconverged,
    limit_scipy_threads,
    measure_times,
)
from tp_ranking import APClassifier, APRanker, APRankerCV
from tp_tme8 import LogisticClassifier

TEXT_TABLES = ("reuters_corn_tfidf", "sms_tfidf")
MAX_SMALL_ROWS = 12_000
POSITIVE_FRACTION, SIGNAL_STRENGTH = 0.05, 2.0


def generate_normal(row_count: int, column_count: int) -> tuple[Any, Any]:
    """Return normal data, and labels from a random linear score with logistic noise."""
    rng = np.random.default_rng(row_count + column_count)
    X = rng.normal(size=(row_count, column_count))
    scores = X @ rng.normal(size=column_count)
    scores = SIGNAL_STRENGTH * scores / scores.std() + rng.logistic(size=row_count)
    return X, scores > np.quantile(scores, 1 - POSITIVE_FRACTION)


def compare_fits(label: str, model: Any, X: Any, y: Any, baseline: Any = None) -> Row:
    round_count, baseline = 3 if baseline else 7, baseline or LogisticRegression()
    fits = (partial(estimator.fit, X, y) for estimator in (model, baseline))
    row = build_speed_up_row(label, *measure_times(*fits, round_count=round_count))
    return flag_unconverged(row, baseline)


def measure_speed_ups() -> Iterator[Row]:
    X, y = generate_normal(200_000, 50)
    yield compare_fits("Normal, 200,000 × 50", APRanker(), X, y)
    yield compare_fits("The same as a data frame", APRanker(), pd.DataFrame(X), y)
    yield compare_fits('The same, `loss="smooth"`', APRanker(loss="smooth"), X, y)
    yield compare_fits("The same, `APClassifier`", APClassifier(), X, y)
    yield compare_fits("The same, `LogisticClassifier`", LogisticClassifier(), X, y)
    yield compare_fits("Normal, 200,000 × 5", APRanker(), *generate_normal(200_000, 5))
    for shape in ((50_000, 500), (10_000, 2000), (1000, 1000), (500, 20_000)):
        yield compare_fits(
            "Normal, {:,} × {:,}".format(*shape), APRanker(), *generate_normal(*shape)
        )
    X, y = generate_normal(20_000, 384)
    yield compare_fits("Unit-norm float32, 20,000 × 384", APRanker(), np.float32(normalize(X)), y)
    tables = load_tables()
    for name in TEXT_TABLES:
        yield compare_fits(name, APRanker(), *tables[name])
    rows = [
        compare_fits(name, APRanker(), StandardScaler().fit_transform(X), y)
        for name, (X, y) in tables.items()
        if name not in TEXT_TABLES and len(y) < MAX_SMALL_ROWS
    ]
    worst = min(rows, key=lambda row: row.value)
    detail = f"the worst is {worst.label}, {worst.value:.2f}×"
    yield Row("Small standardised tables, median", np.median([row.value for row in rows]), detail)


def measure_searches() -> Iterator[Row]:
    problems = {"20,000 × 50": generate_normal(20_000, 50), "sms_tfidf": load_tables()["sms_tfidf"]}
    problems["`make_classification`, 40,000 × 60"] = make_classification(
        40_000, 60, n_informative=20, weights=[0.95], random_state=0
    )
    for name, (X, y) in problems.items():
        baseline = LogisticRegressionCV(scoring="average_precision")
        yield compare_fits(
            f"`APRankerCV` against `LogisticRegressionCV`, {name}", APRankerCV(), X, y, baseline
        )


def measure_rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")  # the baselines announce changes of their defaults
    with limit_scipy_threads():
        for part in (measure_speed_ups, measure_searches):
            yield from part()
