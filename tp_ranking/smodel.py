"""A structured SVM trained by subgradient descent, for any problem given as four hooks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, Self

import numpy as np

from tp_common.arrays import Array, FloatArray
from tp_common.validation import check_count, check_positive


class SModel(ABC):
    """Minimise llambda/2 ‖w‖² + the mean over batches (x, y) of the structured hinge

        max over z of [ delta(z, y) + <w, psi(x, z)> ] − <w, psi(x, y)>.

    See Tsochantaridis, Joachims, Hofmann and Altun, *Large Margin Methods for Structured and
    Interdependent Output Variables*, JMLR 2005. A subclass gives `psi`, `lai`, `predict` and
    `delta`; each works on a whole batch.

    Parameters
    ----------
    learning_rate : float
        The step, kept as `eta`.
    epochs : int
        The number of passes over the data.
    tbatch : int
        The number of rows in a batch. Batches are consecutive slices of X and Y.

    Attributes
    ----------
    w : ndarray
        The weights. `fit` starts from the value you last gave them, or from zero.
    llambda : float
        The strength of the regularisation.
    history : dict of lists
        Per epoch, the ``"objective"`` and the training ``"loss"``, delta(predict(x), y). Each
        batch is measured just before its step, so the first entry describes the starting point.
    progress : callable or None
        Wraps the range of epochs. Set it to ``tqdm.tqdm`` for a progress bar.
    """

    progress: Callable[[range], Iterable[int]] | None = None

    def __init__(self, learning_rate: float = 0.1, epochs: int = 2, tbatch: int = 100) -> None:
        self.eta = learning_rate
        self.epochs = epochs
        self.tbatch = tbatch
        self.llambda = 1e-6
        self.w = None
        self.history: dict[str, list[float]] = {"objective": [], "loss": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle. Versions 0.1 and 0.2 stored the weights as ``"w"``."""
        vars(self).update({"_last_fit": None} | state)
        if "w" in state:
            self._w = vars(self).pop("w")

    @property
    def w(self) -> Any:
        """The weights. Setting them also sets where the next `fit` starts."""
        return self._w

    @w.setter
    def w(self, weights: Any) -> None:
        self._w = weights
        self._last_fit: tuple[Array, Array] | None = None  # its initial and final weights

    @abstractmethod
    def psi(self, X: Any, Y: Any) -> Array:
        """Return the joint feature vector of the input X and the output Y, shaped like `w`."""

    @abstractmethod
    def lai(self, X: Any, Y: Any) -> Any:
        """Loss-augmented inference: return argmax over z of delta(z, Y) + <w, psi(X, z)>."""

    @abstractmethod
    def predict(self, X: Any) -> Any:
        """Inference: return argmax over z of <w, psi(X, z)>."""

    @abstractmethod
    def delta(self, Y1: Any, Y2: Any) -> float:
        """Return the cost of answering Y1 when the truth is Y2."""

    def fit(self, X: Any, Y: Any) -> Self:
        """On each batch, step w ← w − eta (llambda w + psi(x, lai(x, y)) − psi(x, y))."""
        self._check_settings()
        batches = self._split_batches(X, Y)
        initial_w = self._get_initial_weights(*batches[0])
        self.w = initial_w.copy()
        self.history = {"objective": [], "loss": []}

        @lru_cache(maxsize=1)  # with a single batch, it is computed once
        def compute_true_psi(batch_index: int) -> Array:
            return np.array(self.psi(*batches[batch_index]))

        epochs = range(self.epochs)
        for _ in self.progress(epochs) if self.progress else epochs:
            objective = loss = 0.0
            for batch_index, (x, y) in enumerate(batches):
                most_violating = self.lai(x, y)
                subgradient = np.array(self.psi(x, most_violating)) - compute_true_psi(batch_index)
                self._check_subgradient(subgradient)

                hinge = self.delta(most_violating, y) + np.vdot(self.w, subgradient)
                penalty = self.llambda / 2 * np.vdot(self.w, self.w)
                batch_fraction = len(x) / len(X)
                objective += batch_fraction * float(penalty + hinge)
                loss += batch_fraction * float(self.delta(self.predict(x), y))

                self.w = self.w - self.eta * (self.llambda * self.w + subgradient)
                if not np.isfinite(self.w).all():
                    raise ValueError(
                        f"X contains NaN or infinity, or learning_rate={self.eta} is too large"
                    )
                self._last_fit = initial_w, self.w.copy()
            self.history["objective"].append(objective)
            self.history["loss"].append(loss)
        return self

    def _check_subgradient(self, subgradient: Array) -> None:
        """Raise a ValueError unless `psi` has the shape of `w`."""
        if subgradient.shape != self.w.shape:
            raise ValueError(f"psi has shape {subgradient.shape}, but w has shape {self.w.shape}")

    def _split_batches(self, X: Any, Y: Any) -> list[tuple[Any, Any]]:
        """Return the (x, y) of each batch of `tbatch` consecutive rows."""
        if len(X) != len(Y) or len(X) == 0:
            raise ValueError(f"X has {len(X)} rows and Y {len(Y)}: they must match and not be 0")
        slices = [slice(first, first + self.tbatch) for first in range(0, len(X), self.tbatch)]
        return [(X[batch_slice], Y[batch_slice]) for batch_slice in slices]

    def _get_initial_weights(self, x: Any, y: Any) -> FloatArray:
        """Return `w`, or, if an earlier `fit` produced it, the initial weights of that fit."""
        if self.w is None:
            return np.zeros(np.shape(self.psi(x, y)))
        if self._last_fit is not None:
            initial_w, final_w = self._last_fit
            if np.array_equal(self.w, final_w):  # else it was edited in place
                return initial_w
        return np.array(self.w, dtype=np.float64)

    def _check_settings(self) -> None:
        """Raise a ValueError if a hyperparameter is invalid."""
        check_positive(self.eta, "learning_rate")
        check_positive(self.llambda, "llambda", zero_allowed=True)
        check_count(self.epochs, "epochs", minimum=0)
        check_count(self.tbatch, "tbatch", minimum=1)
