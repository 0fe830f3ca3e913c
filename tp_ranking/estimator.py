"""The ranker as a scikit-learn estimator."""

from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from tp_common.arrays import Array
from tp_common.validation import validate_numbers, validate_weights
from tp_ranking import validation
from tp_ranking.engine.preprocessing.training_set import TrainingSet
from tp_ranking.estimator_base import LinearAPModel
from tp_ranking.metrics import compute_mean_ap


class BaseAPRanker(LinearAPModel):
    """The methods that `APRanker` and `APRankerCV` share."""

    # With metadata routing enabled, these arguments need no `set_fit_request`.
    __metadata_request__fit: ClassVar = {"qid": True, "query_weight": True}
    __metadata_request__score: ClassVar = {"qid": True, "query_weight": True}

    relevant_from: float | None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle. Version 0.1 had no `relevant_from`, and 0.2 no `relevant_from_`."""
        state.setdefault("relevant_from", None)
        if "coef_" in state:
            state.setdefault("relevant_from_", state.pop("_lowest_relevant", None))
        super().__setstate__(state)

    def decision_function(self, X: Any) -> Array:
        """Return a score per row, shape (rows,). Within a query, higher means more relevant."""
        features, _ = self._split_qid_column(X)
        return self._compute_scores(self._validate_inputs(features))

    def predict(self, X: Any) -> Array:
        """Return `decision_function`, under the name that other rankers use."""
        return self.decision_function(X)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        qid: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        query_weight: ArrayLike | None = None,
        group: ArrayLike | None = None,
    ) -> float:
        """Return `tp_ranking.metrics.mean_average_precision`. The arguments are those of `fit`."""
        features, qid_column = self._split_qid_column(X)
        scores = self._compute_scores(self._validate_inputs(features))
        row_count = len(scores)
        query = validation.encode_queries(row_count, qid, group, qid_column)
        if query is None and self.n_queries_ > 1:
            raise ValueError(
                f"fit saw {self.n_queries_} queries, so score needs qid too. In a search or a "
                "pipeline, pass qid with sklearn.set_config(enable_metadata_routing=True)."
            )
        return compute_mean_ap(
            validation.find_relevant(validate_numbers(y, "y", row_count), self.relevant_from_),
            scores,
            query,
            validate_weights(sample_weight, "sample_weight", row_count),
            validation.validate_query_weight(query_weight, query, row_count),
        )

    def _split_qid_column(self, X: Any) -> tuple[Any, Array | None]:
        """Split off the qid column, unless a model of version 0.1 used it as a feature."""
        if any(map(validation.is_qid_column, getattr(self, "feature_names_in_", ()))):
            return X, None
        return validation.split_qid_column(X)

    def _build_training_set(
        self, X: Any, y: Any, qid: Any, sample_weight: Any, query_weight: Any, group: Any
    ) -> TrainingSet:
        """Validate the arguments of `fit`, and set `relevant_from_` and `n_queries_`."""
        X, qid_column = validation.split_qid_column(X)
        X, y = self._validate_training_data(X, y)
        labels = validate_numbers(y, "y")
        self.relevant_from_ = validation.resolve_training_threshold(labels, self.relevant_from)
        query = validation.encode_queries(len(labels), qid, group, qid_column)
        self.n_queries_ = 1 if query is None else int(query.max()) + 1
        return TrainingSet(
            X,
            validation.find_relevant(labels, self.relevant_from_),
            query,
            validate_weights(sample_weight, "sample_weight", len(labels)),
            validation.validate_query_weight(query_weight, query, len(labels)),
        )


class APRanker(BaseAPRanker):
    """A linear ranker trained for Average Precision (Yue et al., SIGIR 2007).

    It minimises alpha/2 ‖units_ × w‖² + the mean over queries of the loss. Queries that lack
    relevant or irrelevant rows are left out of that mean.

    Parameters
    ----------
    alpha : float or "scale"
        The strength of the regularisation. "scale" adapts it to the spread and the size of X
        and, on text, to the noise of the labels.
    loss : "hinge", "smooth" or "ramp"
        The structured hinge is convex, and its optimum is certified by `gap_`. The others
        warm-start from it: "smooth" is 1 − AP, smoothed, and "ramp" a tighter bound on 1 − AP.
    tol : float
        The hinge stops once ``gap_ <= tol`` and all but this fraction of the possible decrease from
        w = 0 is achieved. The others stop when a few iterations gain less than this fraction.
    max_iter : int
        The maximum number of iterations. Each multiplies by X two or three times.
    units : "robust" or "raw"
        "robust" divides each column by its scale, and splits it at its gaps. "raw" does neither.
    relevant_from : float or None
        The lowest label of a relevant row. By default, any label above 0 is relevant; if y has
        only two labels, the higher one.

    Attributes
    ----------
    coef_ : ndarray, shape (features,)
        The weights, in X's own units.
    alpha_ : float
        The alpha used.
    units_ : ndarray, shape (features,)
        The scale of each column. That of a constant column is infinite, and its weight is 0.
    outlier_bounds_ : ndarray, shape (2, features)
        Where each column is split, below and above. It is infinite where training has no gap.
    outlier_coef_, outlier_slope_ : ndarray, shapes (3, features) and (2, features)
        A value below or above the bounds adds `outlier_coef_` + value × `outlier_slope_` to the
        score, instead of value × `coef_`. NaN adds the third row of `outlier_coef_`.
    gap_ : float
        A proven bound on (objective − optimum) / optimum. Only the hinge has one; else NaN.
    relevant_from_ : float or None
        The threshold that `fit` used, and that `score` uses. None means above 0.
    n_iter_, n_queries_ : int
    history_ : dict of lists
        The ``"objective"`` and the hinge's ``"lower_bound"``, iteration by iteration. On a long
        list, objectives may be computed on a histogram of the scores, except the hinge's last one.

    Examples
    --------
    >>> X, y = [[0.1, 1], [0.9, 0], [0.2, 0], [0.8, 1]], [0, 1, 0, 2]
    >>> APRanker().fit(X, y, qid=["a", "a", "b", "b"]).score(X, y, qid=["a", "a", "b", "b"])
    1.0
    """

    def __init__(
        self,
        alpha: float | str = "scale",
        loss: str = "hinge",
        tol: float = 1e-3,
        max_iter: int = 1000,
        *,
        units: str = "robust",
        relevant_from: float | None = None,
    ) -> None:
        self.alpha = alpha
        self.loss = loss
        self.tol = tol
        self.max_iter = max_iter
        self.units = units
        self.relevant_from = relevant_from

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
        """Learn the weights.

        Parameters
        ----------
        X : array, sparse matrix or data frame, shape (rows, features)
            A data frame's ``qid`` column gives the queries, and is not a feature.
        y : array-like, shape (rows,)
        qid : array-like, shape (rows,)
            Each row's query id, in any order. By default all rows are one query.
        sample_weight : array-like, shape (rows,)
            How many times each row counts within its query.
        query_weight : array-like, shape (rows,)
            The weight of each row's query in the mean. It must be constant within a query.
        group : array-like, shape (queries,)
            The sizes of consecutive queries, instead of `qid`.
        """
        self._check_parameters(self.loss)
        training_set = self._build_training_set(X, y, qid, sample_weight, query_weight, group)
        self._fit_weights(self._build_solver(training_set), self.loss, self.alpha)
        return self
