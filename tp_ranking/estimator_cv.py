"""The ranker with its loss and its alpha chosen by cross-validation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, StratifiedKFold, check_cv
from tqdm.auto import tqdm

from tp_common.arrays import Array, FloatArray
from tp_common.validation import check_count, check_positive
from tp_ranking.engine.preprocessing.training_set import TrainingSet
from tp_ranking.estimator import BaseAPRanker
from tp_ranking.estimator_base import LOSSES
from tp_ranking.metrics import compute_mean_ap

Split = tuple[Array, Array]

_MAX_ALPHA_RATIO, _MIN_ALPHA_RATIO = 1000.0, 0.1  # the initial grid, relative to the default alpha
_AUTO_LOSSES = ("hinge", "smooth")
_FOLD_TOL_FACTOR = 30.0  # a less precise solution ranks held-out rows as well
_MAX_GRID_EXTENSIONS = 8  # beyond this many extra values, alpha has no effect
_MIN_EXTENSION_RATIO = 10**-0.5  # of successive alphas; a needlessly small one is slow to fit
_MIN_EXTENSION_GAIN = 1e-3  # in held-out MAP


class APRankerCV(BaseAPRanker):
    """`APRanker` with the loss and the alpha that have the best held-out MAP.

    Each fold goes from the largest alpha to the smallest, keeping its weights and cutting planes.

    Parameters
    ----------
    alphas : int or sequence of float
        The values to try, or how many to spread around the default
        alpha. In that case, the grid is extended if the best alpha is an endpoint, and a value
        must beat the default by more than the standard error of their difference over the folds.
    cv : int, splitter or iterable of (train, test) row indices
        A number of folds keeps queries whole, and stratifies when there is only one query. It is
        lowered if there are too few queries or rows. A splitter receives the queries as `groups`.
    loss : "auto", "hinge", "smooth" or "ramp"
        "auto" tries the hinge and "smooth".
    tol, max_iter, units, relevant_from
        As in `APRanker`.
    random_state : int, RandomState or None
        Seeds the shuffling of the folds, when `cv` is a number.
    verbose : bool
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    best_params_ : dict
        ``APRanker(**best_params_)`` is the model chosen. The other attributes of `APRanker` are
        that model's, fitted on all rows.
    loss_ : str
    alphas_ : ndarray, shape (alphas,)
        The values tried with that loss, from the largest down.
    cv_scores_ : ndarray, shape (alphas, folds)
        Their held-out MAP, by the rule of `score`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> search = APRankerCV(alphas=[10, 0.01], loss="hinge").fit(X, X[:, 0] > 1)
    >>> search.alphas_.tolist(), search.cv_scores_.shape
    ([10.0, 0.01], (2, 5))
    """

    def __init__(
        self,
        alphas: int | ArrayLike = 5,
        cv: Any = 5,
        loss: str = "auto",
        tol: float = 1e-3,
        max_iter: int = 1000,
        *,
        units: str = "robust",
        relevant_from: float | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.loss = loss
        self.tol = tol
        self.max_iter = max_iter
        self.units = units
        self.relevant_from = relevant_from
        self.random_state = random_state
        self.verbose = verbose

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, and add the parameters that versions 0.1 and 0.2 lacked."""
        super().__setstate__({"random_state": 0, "verbose": False} | state)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        qid: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        query_weight: ArrayLike | None = None,
        group: ArrayLike | None = None,
    ) -> Self:
        """Select the loss and alpha, then fit all rows. Arguments are as in `APRanker.fit`."""
        self._check_parameters(self.loss, ("auto", *LOSSES))
        training_set = self._build_training_set(X, y, qid, sample_weight, query_weight, group)
        solver = self._build_solver(training_set)
        losses = _AUTO_LOSSES if self.loss == "auto" else (self.loss,)
        default_alphas = {loss: solver.compute_default_alpha(loss) for loss in losses}
        grids = {loss: self._build_grid(default_alphas[loss]) for loss in losses}
        is_default_grid = isinstance(self.alphas, Integral)

        with tqdm(total=0, desc="APRankerCV", unit="fit", disable=not self.verbose) as progress:
            search = _GridSearch(self, training_set, self._split_folds(training_set), progress)
            search.evaluate(grids)
            for loss in losses if is_default_grid else ():
                search.extend_grid(loss)

        criteria = {
            loss: search.compute_criteria(loss, default_alphas[loss] if is_default_grid else None)
            for loss in losses
        }
        self.loss_ = max(losses, key=lambda loss: criteria[loss].max())
        self.alphas_, self.cv_scores_ = search.get_scores(self.loss_)
        alpha = float(self.alphas_[criteria[self.loss_].argmax()])
        self._fit_weights(solver, self.loss_, alpha)
        self.best_params_ = {"alpha": alpha, "loss": self.loss_}
        for name in ("units", "tol", "max_iter", "relevant_from"):
            self.best_params_[name] = getattr(self, name)
        return self

    def _build_grid(self, default_alpha: float) -> FloatArray:
        """Return the initial alphas, in descending order."""
        if isinstance(self.alphas, Integral):
            count = check_count(self.alphas, "alphas", minimum=2)
            return default_alpha * np.geomspace(_MAX_ALPHA_RATIO, _MIN_ALPHA_RATIO, count)
        alphas = [check_positive(alpha, "each alpha") for alpha in np.ravel(self.alphas)]
        if not alphas:
            raise ValueError("alphas is empty")
        return np.unique(alphas)[::-1]

    def _split_folds(self, training_set: TrainingSet) -> list[Split]:
        """Return the training and the held-out row indices of each fold."""
        relevant, query, queries = training_set.relevant, training_set.query, training_set.queries
        if not isinstance(self.cv, Integral):
            return list(check_cv(self.cv).split(training_set.X, relevant, query))
        fold_count = check_count(self.cv, "cv", minimum=2)
        shuffling = {"shuffle": True, "random_state": self.random_state}

        if query is not None and queries.usable_count > 1:
            query_weight = 1 if training_set.query_weight is None else training_set.query_weight
            rows = np.flatnonzero(training_set.repeat_counts * query_weight)
            splitter = GroupKFold(min(fold_count, len(np.unique(query[rows]))), **shuffling)
            folds = splitter.split(rows, groups=query[rows])
            splits = [(rows[train], rows[test]) for train, test in folds]
            return [
                (train, test) for train, test in splits if queries.is_usable[query[train]].any()
            ]

        rows = np.flatnonzero(training_set.compute_statistics_weights())
        minority_count = np.bincount(relevant[rows]).min()
        if minority_count < 2:
            raise ValueError("cross-validation needs 2 relevant and 2 irrelevant rows at least")
        splitter = StratifiedKFold(min(fold_count, minority_count), **shuffling)
        return [(rows[train], rows[test]) for train, test in splitter.split(rows, relevant[rows])]


class _GridSearch:
    """The held-out MAP of each fold, for the losses and the alphas evaluated so far."""

    def __init__(
        self, model: APRankerCV, training_set: TrainingSet, splits: list[Split], progress: Any
    ) -> None:
        self._model, self._training_set = model, training_set
        self._splits, self._progress = splits, progress
        self._fold_scores: dict[str, dict[float, list[float]]] = {loss: {} for loss in LOSSES}
        self._latest_weights: dict[tuple[int, str], FloatArray] = {}  # by fold and loss

    def evaluate(self, grids: dict[str, Any], *, resume: bool = False) -> None:
        """Score each loss at its alphas. One fold's copy of X is in memory at a time.

        The losses alternate: on the default grid, "smooth" then starts from the hinge's first
        solution. With `resume`, a non-convex loss starts from the fold's latest solution instead.
        """
        model, tol = self._model, _FOLD_TOL_FACTOR * self._model.tol
        settings = [
            (loss, alpha)
            for alphas in zip(*grids.values(), strict=True)
            for loss, alpha in zip(grids, alphas, strict=True)
        ]
        self._progress.total += len(self._splits) * len(settings)
        for fold, (train_rows, test_rows) in enumerate(self._splits):
            solver = model._build_solver(self._training_set.select_rows(train_rows), is_search=True)
            test = self._training_set.select_rows(test_rows)
            for loss, alpha in settings:
                start = self._latest_weights[fold, loss] if resume else None
                result = solver.solve(loss, alpha, tol, model.max_iter, start)
                self._latest_weights[fold, loss] = result.w
                scores = solver.design.build_function(result.w).compute_scores(test.X)
                mean_ap = compute_mean_ap(
                    test.relevant, scores, test.query, test.sample_weight, test.query_weight
                )
                self._fold_scores[loss].setdefault(alpha, []).append(mean_ap)
                self._progress.update()

    def extend_grid(self, loss: str) -> None:
        """While an end of the grid is clearly the best, evaluate the next value beyond it."""
        for _ in range(_MAX_GRID_EXTENSIONS):
            alphas, scores = self.get_scores(loss)
            means = scores.mean(axis=1)
            end, neighbour = (0, 1) if means.argmax() == 0 else (-1, -2)
            if means[end] < means.max() or means[end] <= means[neighbour] + _MIN_EXTENSION_GAIN:
                return
            ratio = max(alphas[end] / alphas[neighbour], _MIN_EXTENSION_RATIO)
            self.evaluate({loss: [alphas[end] * ratio]}, resume=end == -1)

    def get_scores(self, loss: str) -> tuple[FloatArray, FloatArray]:
        """Return the alphas in descending order, and their scores, shape (alphas, folds)."""
        alphas = sorted(self._fold_scores[loss], reverse=True)
        return np.array(alphas), np.array([self._fold_scores[loss][alpha] for alpha in alphas])

    def compute_criteria(self, loss: str, default_alpha: float | None) -> FloatArray:
        """Return each alpha's mean score, minus the standard error of its gain over the default.

        The maximum of many noisy means is biased upwards, and the default is usually near the best.
        """
        alphas, scores = self.get_scores(loss)
        fold_count = scores.shape[1]
        if default_alpha is None or fold_count < 2:
            return scores.mean(axis=1)
        default_index = np.abs(np.log(alphas / default_alpha)).argmin()
        gains = scores - scores[default_index]
        return scores.mean(axis=1) - gains.std(axis=1, ddof=1) / fold_count**0.5
