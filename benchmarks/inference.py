"""SRanking"""

from collections.abc import Iterator

import numpy as np

from benchmarks.measure import Row, build_cost_row, build_quality_row, measure_times
from tp_common.datasets import load_dataset
from tp_ranking import RankingOutput, SRanking
from tp_ranking.metrics import compute_average_precision


def measure_lai(row_count: int, positive_fraction: float, tied: bool = False) -> Row:
    rng = np.random.default_rng(row_count)
    labels = rng.random(row_count) < positive_fraction
    scores = rng.normal(size=row_count) + labels
    scores = scores.round(2) if tied else scores
    truth, X = RankingOutput.from_labels(labels), scores[:, None]
    model = SRanking(truth, 1, row_count)
    model.w = np.ones(1)
    rounds = max(3, 2_000_000 // row_count)
    times = measure_times(
        lambda: model.lai(X, truth), lambda: np.argsort(scores), round_count=rounds
    )
    label = f"`lai` / `np.argsort`, {row_count:,} rows, "
    label += f"{positive_fraction:.1%} positive{', many ties' * tied}"
    return build_cost_row(label, *times)


def measure_rows() -> Iterator[Row]:
    yield measure_lai(1000, 0.1)
    for n in (60_000, 10**6, 10**7):
        yield from (measure_lai(n, 0.001), measure_lai(n, 0.5), measure_lai(n, 0.1, tied=True))

    data = load_dataset("mnist", None).scale_pixels("float32")
    X, truth = data.x_train, RankingOutput.from_labels(data.y_train == 8)
    model, w, g = SRanking(truth, 784, len(X), epochs=10), X[0].copy(), X[:, 400].copy()
    own, baseline = measure_times(
        lambda: model.fit(X, truth), lambda: [(X @ w, g @ X) for _ in range(10)]
    )
    yield build_cost_row("An epoch / (`X @ w` and `g @ X`), 60,000 × 784", own / 10, baseline / 10)
    scores = SRanking(truth, 784, len(X), epochs=100).fit(X, truth).scores(data.x_test)
    ap = compute_average_precision(data.y_test == 8, scores)
    yield build_quality_row("Test AP, class 8, 60,000 rows, 100 epochs", ap)
