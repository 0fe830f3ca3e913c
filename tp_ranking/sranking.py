"""The lab's structured SVM for Average Precision.

`reference.py` holds the plain versions. To be faster than those, `psi` gives each row one weight
instead of visiting each pair, and `lai` finds the best slots without trying them all.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array, FloatArray
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.product_cache import cache_products, convert_to_array
from tp_ranking.engine.sorting import sort_rows
from tp_ranking.output import RankingOutput
from tp_ranking.smodel import SModel


class SRanking(SModel):
    """Learn w so that sorting documents by <w, x> gives a high Average Precision.

    The whole training set is one example: its input is the matrix X, one document per row, and
    its output a `RankingOutput`. Computation follows X's precision, so float32 is never copied.

    Parameters
    ----------
    rankingoutput : RankingOutput
        The ground truth of the training set.
    d : int
        The number of features.
    size : int
        The number of training documents.
    learning_rate, epochs
        As in `SModel`.

    Examples
    --------
    >>> X = np.array([[0.0, 1.0], [1.0, 0.0], [0.2, 0.9], [0.8, 0.1]])
    >>> truth = RankingOutput.from_labels([0, 1, 0, 1])
    >>> SRanking(truth, d=2, size=4).fit(X, truth).predict(X).ranking
    [1, 3, 2, 0]
    """

    def __init__(
        self,
        rankingoutput: RankingOutput,
        d: int,
        size: int,
        learning_rate: float = 0.1,
        epochs: int = 2,
    ) -> None:
        super().__init__(learning_rate, epochs, size)
        _check_truth(rankingoutput)
        if size != len(rankingoutput):
            raise ValueError(
                f"size must be the number of documents, {len(rankingoutput)}, got {size!r}"
            )
        self.rankingoutput = rankingoutput
        self.d = d
        self.w = np.zeros(d)

    def psi(self, X: ArrayLike, Y: RankingOutput) -> Array:
        """Return 1/(P N) times the sum over positives i and negatives j of y_ij (x_i − x_j).

        y_ij is +1 if Y puts i before j, else −1. Relevance comes from `self.rankingoutput`. The
        sum only weights each row, so it is one product: the lab's alpha @ X.
        """
        matrix = self._validate_matrix(X, Y, self.rankingoutput)
        alphas = _build_queries(self.rankingoutput).compute_psi_weights(Y.order)
        return _compute_weighted_sum(alphas, matrix)

    def lai(self, X: ArrayLike, Y: RankingOutput) -> RankingOutput:
        """Return the ranking z that maximises 1 − AP(z) + <w, psi(X, z)>, with relevance from Y."""
        queries = _build_queries(Y)
        scores = self.scores(X)
        _check_output(Y, len(scores))
        ranking = queries.find_most_violating(scores)
        return RankingOutput._from_permutation(ranking, Y.nbPlus)

    def predict(self, X: ArrayLike) -> RankingOutput:
        """Sort the documents by descending score. Equal scores stay in index order."""
        return RankingOutput._from_permutation(sort_rows(self.scores(X))[0], 0)

    def delta(self, Y1: RankingOutput, Y2: RankingOutput) -> float:
        """Return 1 − AP of the ranking Y1, with relevance from the ground truth Y2."""
        queries = _build_queries(Y2)
        _check_output(Y1, len(Y2))
        return queries.compute_loss(Y1.order)

    def scores(self, X: ArrayLike) -> Array:
        """Return <w, x> for each row x of X."""
        matrix = self._validate_matrix(X)
        if np.shape(self.w) != (self.d,):
            raise ValueError(f"w must have shape ({self.d},), got {np.shape(self.w)}")
        with np.errstate(invalid="ignore", over="ignore"):
            w = np.asarray(self.w, matrix.dtype)
            if self.d == 1:
                return matrix[:, 0] * w[0]  # BLAS is slow on a single column
            return matrix @ w

    def _split_batches(self, X: Any, Y: Any) -> list[tuple[Any, Any]]:
        """Validate the training set, and return it as one batch whose products are cached."""
        X = self._validate_matrix(X, Y, self.rankingoutput)
        if not np.array_equal(Y.relevant, self.rankingoutput.relevant):
            raise ValueError("Y and the constructor's rankingoutput disagree on what is relevant")
        return super()._split_batches(cache_products(X), Y)

    def _validate_matrix(self, X: ArrayLike, *outputs: RankingOutput) -> Array:
        """Return X as a matrix of floats, after checking its shape against d and the `outputs`."""
        X = convert_to_array(X)
        if X.ndim != 2 or X.shape[1] != self.d or X.size == 0:
            raise ValueError(f"X must have shape (documents, {self.d}), got {X.shape}")
        for output in outputs:
            _check_output(output, len(X))
        return X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)


def _compute_weighted_sum(weights: FloatArray, X: Array) -> FloatArray:
    """Return weights @ X, computed in X's precision, as float64."""
    with np.errstate(invalid="ignore", over="ignore"):
        total = weights.astype(X.dtype, copy=False) @ X
    if not np.isfinite(total).all():
        raise ValueError("X contains NaN or infinity")
    return total.astype(np.float64)


def _check_output(output: RankingOutput, row_count: int | None = None) -> None:
    """Raise unless `output` is a `RankingOutput`, of `row_count` documents if that is given."""
    if not isinstance(output, RankingOutput):
        raise TypeError(
            f"expected a RankingOutput, got {type(output).__name__}; "
            "RankingOutput.from_labels(labels) makes one"
        )
    if row_count is not None and len(output) != row_count:
        raise ValueError(f"shapes do not match: {row_count} rows, but a ranking of {len(output)}")


def _check_truth(truth: RankingOutput) -> None:
    """Raise unless `truth` is a `RankingOutput` with both positives and negatives."""
    _check_output(truth)
    if truth.nbPlus == 0:
        raise ValueError("the ground truth has no positives (relevant documents): AP is undefined")
    if truth.nbPlus == len(truth):
        raise ValueError("the ground truth has no negatives (irrelevant documents) to rank against")


def _build_queries(truth: RankingOutput) -> Queries:
    """Validate the ground truth, and return its relevance as a single query."""
    _check_truth(truth)
    return Queries(truth.relevant)
