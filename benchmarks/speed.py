"""The speed of APRanker"""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMRanker
from scipy import sparse
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRanker

from benchmarks.data import iter_ohsumed_folds, load_tables
from benchmarks.measure import (
    Row,
    build_speed_up_row,
    flag_unconverged,
    format_duration,
    limit_scipy_threads,
    measure_times,
)
from benchmarks.scaling import add_labels
from tp_common.datasets import load_dataset
from tp_ranking import APRanker

LARGE = 10_000  # rows from which a fit is long enough to be timed once
BLUR = 2  # pixels


def measure_classes(name: str, X: Any, labels: Any, loss: str = "hinge") -> Row:
    """Time each class against the rest, and return the median speed-up."""
    models = APRanker(loss=loss), LogisticRegression()
    models[0].fit(X[:LARGE], labels[:LARGE] == labels[0])  # loads the compiled code
    timing_options: Any = {"round_count": 1, "warm_up": False} if len(X) > LARGE else {}
    times, unconverged_count = [], 0
    for label in np.unique(labels):
        fits = (partial(model.fit, X, labels == label) for model in models)
        times.append(measure_times(*fits, **timing_options))
        unconverged_count += int(models[1].n_iter_.max() >= models[1].max_iter)
    own, baseline = np.transpose(times)
    detail = f"{format_duration(np.median(own))} against {format_duration(np.median(baseline))}"
    ratios = baseline / own
    detail += f"; the worst class {ratios.min():.1f}×"
    if unconverged_count:
        detail += (
            f"; **the baseline did not converge** on {unconverged_count} of {len(times)} classes"
        )
    return Row(name, np.median(ratios), detail)


def measure_images() -> Iterator[Row]:
    mnist, usps = load_dataset("mnist", None).scale_pixels("float32"), load_dataset("usps")
    X, y = mnist.x_train, mnist.y_train
    blurred = gaussian_filter(X.reshape(-1, 28, 28), (0, BLUR, BLUR)).reshape(X.shape)
    yield measure_classes("MNIST, 60,000 × 784", X, y)
    yield measure_classes("The same, blurred", blurred, y)
    yield measure_classes('The same, sharp, with `loss="smooth"`', X, y, "smooth")
    yield measure_classes("MNIST, 1,000 × 784", X[:1000], y[:1000])
    yield measure_classes("USPS, 7,291 × 256", usps.scale_pixels("float64").x_train, usps.y_train)
    tracemalloc.start()
    APRanker().fit(X, y == 8)
    yield Row("Extra memory / X, 60,000 × 784", tracemalloc.get_traced_memory()[1] / X.nbytes)
    tracemalloc.stop()


def generate_text(row_count: int, words: int) -> tuple[Any, Any]:
    """Draw documents of 60 words by Zipf's law, and weight them by TF-IDF."""
    rng = np.random.default_rng(4)
    cells = np.arange(row_count).repeat(60), rng.zipf(1.2, 60 * row_count) % words
    counts = sparse.csr_array((np.ones(60 * row_count), np.int32(cells)), (row_count, words))
    return add_labels(TfidfTransformer().fit_transform(counts), rng)


def measure_other_data() -> Iterator[Row]:
    """Yield the speed-up on standardised tables."""
    problems = {name: load_tables()[name] for name in ("adult", "mammography")}
    problems["synthetic"] = make_classification(
        200_000, 200, n_informative=50, n_redundant=50, weights=[0.97], random_state=0
    )
    problems["breast cancer"] = load_breast_cancer(return_X_y=True)
    digits = load_digits()
    problems["digits"] = digits.data, digits.target == 8
    for name, (X, y) in problems.items():
        X, baseline = StandardScaler().fit_transform(X), LogisticRegression()
        fits = (partial(model.fit, X, y) for model in (APRanker(), baseline))
        label = f"{name}, {X.shape[0]:,} × {X.shape[1]:,}"
        row = build_speed_up_row(label, *measure_times(*fits, round_count=3))
        yield flag_unconverged(row, baseline)


def measure_queries() -> Iterator[Row]:
    (X, y, qid), _validation, _test = next(iter_ohsumed_folds())
    own, xgboost, lightgbm = measure_times(
        partial(APRanker().fit, X, y, qid),
        partial(XGBRanker(objective="rank:map").fit, X, y, qid=qid),
        partial(LGBMRanker(verbose=-1).fit, X, y, group=np.unique_counts(qid).counts),
    )
    yield build_speed_up_row("OHSUMED, against XGBoost's `rank:map`", own, xgboost)
    yield build_speed_up_row("OHSUMED, against LightGBM's `lambdarank`", own, lightgbm)


def measure_rows() -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="sklearn")  # a baseline that stops early is flagged
    with limit_scipy_threads():
        for part in (measure_images, measure_other_data, measure_queries):
            yield from part()
