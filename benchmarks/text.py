"""Noisy text"""

from collections.abc import Iterator
from dataclasses import replace

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

from benchmarks.measure import Row, limit_scipy_threads
from benchmarks.shapes import compare_fits
from benchmarks.speed import generate_text
from tp_ranking import APRanker

SHAPES = (40_000, 50_000), (130_000, 50_000), (80_000, 200_000)


def measure_rows() -> Iterator[Row]:
    with limit_scipy_threads():
        for shape in SHAPES:
            X, X_test, y, y_test = train_test_split(*generate_text(*shape), shuffle=False)
            models = APRanker(), LogisticRegression()
            row = compare_fits("{:,} × {:,}".format(*X.shape), models[0], X, y, models[1])
            aps = (average_precision_score(y_test, m.decision_function(X_test)) for m in models)
            yield replace(row, detail="{}; test AP {:.3f} against {:.3f}".format(row.detail, *aps))
