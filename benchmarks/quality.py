"""How well APRanker ranks"""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRanker
from scipy import sparse
from sklearn.model_selection import StratifiedKFold, cross_val_score
from xgboost import XGBRanker

from benchmarks.data import iter_ohsumed_folds, load_tables
from benchmarks.measure import Row, build_quality_row, limit_scipy_threads
from tp_common.datasets import Dataset, load_dataset
from tp_ranking import APRanker, APRankerCV
from tp_ranking.lab.tuned_logistic import tune_logistic
from tp_ranking.metrics import bootstrap_aps, compute_average_precision, mean_average_precision

LOSSES = ("hinge", "smooth", "ramp")
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def measure_mnist(data: Dataset) -> Iterator[Row]:
    """Compare each loss with the tuned logistic regression, by a paired bootstrap."""
    X, queries = data.x_train, [data.y_train == c for c in range(10)]
    weights = {"logistic": [tune_logistic(X, y, 0)[0][0] for y in queries]}
    weights |= {loss: [APRanker(loss=loss).fit(X, y).coef_ for y in queries] for loss in LOSSES}
    means, draws = {}, {}
    for name, vectors in weights.items():
        lists = [(data.y_test == c, data.x_test @ w) for c, w in enumerate(vectors)]
        means[name] = float(np.mean([compute_average_precision(*pair) for pair in lists]))
        draws[name] = bootstrap_aps(data.y_test, lists, 1000, 0).mean(axis=1)
    for loss in LOSSES:
        low, high = np.quantile(draws[loss] - draws["logistic"], (0.025, 0.975))
        verdict = "ahead" if low > 0 else "behind" if high < 0 else "a tie"
        detail = f"tuned logistic {means['logistic']:.4f}: {verdict} ({low:+.4f} to {high:+.4f})"
        yield build_quality_row(f"MNIST, {len(X):,} rows, {loss}", means[loss], detail)


def cross_validate_ap(model: Any, X: Any, y: Any) -> float:
    scoring = None if isinstance(model, APRanker | APRankerCV) else "average_precision"
    return float(cross_val_score(model, X, y, cv=FOLDS, scoring=scoring).mean())


def cross_validate_on_sorted_rows(X: Any, y: Any) -> float:
    """Cross-validate `APRankerCV`, with each training set sorted by its column 1."""
    keys = X[:, [1]].toarray()[:, 0] if sparse.issparse(X) else X[:, 1]
    folds = [
        (train[np.argsort(keys[train], kind="stable")], test) for train, test in FOLDS.split(X, y)
    ]
    return float(cross_val_score(APRankerCV(), X, y, cv=folds).mean())


def iter_perturbed(X: Any) -> Iterator[Any]:
    """Yield X with a timestamp added, then with each column a million times larger."""
    yield np.column_stack([X, np.random.default_rng(0).uniform(1.6e9, 1.7e9, len(X))])
    for factors in 1 + (1e6 - 1) * np.eye(X.shape[1]):
        yield X * factors


def measure_tables() -> Iterator[Row]:
    tasks = load_tables()
    models = {f'`APRanker(loss="{loss}")`': APRanker(loss=loss) for loss in LOSSES}
    models |= {"`APRankerCV()`": APRankerCV(), "LightGBM": LGBMClassifier(verbose=-1)}
    for name, model in models.items():
        aps = {task: cross_validate_ap(model, *data) for task, data in tasks.items()}
        detail = ", ".join(f"{task.split('_')[0]} {ap:.2f}" for task, ap in aps.items())
        yield build_quality_row(f"Ten tables, {name}", float(np.mean(list(aps.values()))), detail)
    sorted_aps = [cross_validate_on_sorted_rows(*data) for data in tasks.values()]
    yield build_quality_row("Ten tables, `APRankerCV()` on sorted rows", float(np.mean(sorted_aps)))
    changes = {}
    for task, (X, y) in tasks.items():
        if not sparse.issparse(X):
            clean = cross_validate_ap(APRanker(), X, y)
            changes[task] = max(
                abs(cross_validate_ap(APRanker(), Z, y) - clean) for Z in iter_perturbed(X)
            )
    label = "The most that a timestamp, or one column × 10⁶, moves a dense table's AP"
    yield build_quality_row(
        label, max(changes.values()), f"on {max(changes, key=changes.__getitem__)}"
    )


def fit_shallow_trees(training: Any, validation: Any) -> Any:
    """Return the shallow `lambdarank` model with the best MAP on the validation part."""
    (X, y, qid), (X_validation, y_validation, qid_validation) = training, validation
    models = [
        LGBMRanker(num_leaves=leaf_count, learning_rate=rate, verbose=-1).fit(
            X, y, group=np.unique_counts(qid).counts
        )
        for leaf_count, rate in product((2, 3, 4), (0.02, 0.1))
    ]
    return max(
        models,
        key=lambda m: mean_average_precision(y_validation, m.predict(X_validation), qid_validation),
    )


def measure_ohsumed() -> Iterator[Row]:
    maps = []
    for (X, y, qid), validation, (XT, yT, qidT) in iter_ohsumed_folds():
        sizes = np.unique_counts(qid).counts
        models = {
            "`APRanker()`": APRanker().fit(X, y, qid),
            "`APRankerCV()`": APRankerCV().fit(X, y, qid),
            "XGBoost's `rank:map`": XGBRanker(objective="rank:map").fit(X, y, qid=qid),
            "LightGBM's `lambdarank`": LGBMRanker(verbose=-1).fit(X, y, group=sizes),
            "`lambdarank` with shallow trees": fit_shallow_trees((X, y, qid), validation),
        }
        maps.append([mean_average_precision(yT, m.predict(XT), qidT) for m in models.values()])
    for name, mean in zip(models, np.mean(maps, axis=0), strict=True):
        yield build_quality_row(f"OHSUMED, {name}", mean)


def measure_rows() -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="lightgbm")  # it prefers the older sparse class
    mnist = load_dataset("mnist", None).scale_pixels("float32")
    with limit_scipy_threads():
        for part in (
            measure_mnist(mnist.select_training_rows(1000)),
            measure_mnist(mnist),
            measure_tables(),
            measure_ohsumed(),
        ):
            yield from part
