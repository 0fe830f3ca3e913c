"""Scoring, weights, missing values and files"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks.measure import Row, build_cost_row, measure_times
from benchmarks.shapes import generate_normal
from tp_common.datasets import load_dataset
from tp_ranking import APRanker
from tp_ranking.metrics import mean_average_precision

SHAPES = ((2000, 20), (200_000, 50))
QUERY_LENGTH, CODED_FRACTION, MISSING_VALUE_CODE = 100, 0.01, -999_999


def measure_ratios(row_count: int, column_count: int) -> Iterator[tuple[str, float]]:
    """Yield the label and the measured ratio of each feature, for one shape of X."""
    X, y = generate_normal(row_count, column_count)
    rng, ranker = np.random.default_rng(0), APRanker().fit(X, y)
    scores, qid = ranker.predict(X), np.arange(row_count) // QUERY_LENGTH
    weights, is_coded = rng.random(row_count), rng.random(X.shape) < CODED_FRACTION
    fit = partial(APRanker().fit, y=y)
    plain_fit, query_fit = partial(fit, X), partial(fit, X, qid=qid)
    query_map = partial(mean_average_precision, y, scores, qid)
    pairs = {
        "`decision_function` / `LogisticRegression`'s": (
            partial(ranker.decision_function, X),
            partial(LogisticRegression().fit(X, y).decision_function, X),
        ),
        "`mean_average_precision` / `average_precision_score`": (
            partial(mean_average_precision, y, scores),
            partial(average_precision_score, y, scores),
        ),
        "MAP@10 with `query_weight` / plain MAP, on queries": (
            partial(query_map, k=10, query_weight=weights[qid]),
            query_map,
        ),
        "A fit with fractional `sample_weight` / a plain fit": (
            partial(plain_fit, sample_weight=weights),
            plain_fit,
        ),
        "A fit on `X[::-1]` / on X": (partial(fit, X[::-1], y=y[::-1]), plain_fit),
        "A fit on a polars frame / on X": (partial(fit, pl.DataFrame(X)), plain_fit),
        "A fit with 1% of NaN / on X": (partial(fit, np.where(is_coded, np.nan, X)), plain_fit),
        "A fit with 1% of outliers / on X": (
            partial(fit, np.where(is_coded, MISSING_VALUE_CODE, X)),
            plain_fit,
        ),
        "A fit on queries of 100 rows / on one list": (query_fit, plain_fit),
        "A fit on queries with `query_weight` / without": (
            partial(query_fit, query_weight=weights[qid]),
            query_fit,
        ),
        "A fit on queries with fractional `sample_weight` / without": (
            partial(query_fit, sample_weight=weights),
            query_fit,
        ),
    }
    for label, functions in pairs.items():
        own_seconds, baseline_seconds = measure_times(*functions)
        yield label, own_seconds / baseline_seconds


def measure_csv_reader(row_count: int) -> Row:
    data = load_dataset("mnist", None).select_training_rows(row_count)
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{split}.csv") for split in ("train", "test")]
        for path in paths:
            np.savetxt(path, np.column_stack((data.y_train, data.x_train)), "%d", ",")
        times = measure_times(
            partial(load_dataset, directory, None),
            lambda: [pd.read_csv(path) for path in paths],
            round_count=3,
        )
    label = f"`--data` on two CSV files of {row_count:,} images / `pandas.read_csv`"
    return build_cost_row(label, *times)


def measure_rows() -> Iterator[Row]:
    small, large = (dict(measure_ratios(*shape)) for shape in SHAPES)
    for label, ratio in large.items():
        yield Row(label, ratio, f"{small[label]:.2f}× on the small input")
    yield from map(measure_csv_reader, (1000, 20_000))
