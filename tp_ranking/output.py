"""The structured output of the ranking lab: an ordered list of documents."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import BoolArray, IndexArray
from tp_ranking import edition


class _ReadOnlyList(list[int]):
    """A list, as the lab's code expects, that cannot diverge from the array that it mirrors."""

    def _raise_read_only(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a RankingOutput cannot be changed; work on a copy, list(output.ranking)")

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _raise_read_only
    append = clear = extend = insert = pop = remove = reverse = sort = _raise_read_only

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class RankingOutput:
    """Documents from first to last, of which the first `nbPlus` count as relevant.

    Parameters
    ----------
    ranking : sequence of int, shape (n,)
        A permutation of 0..n−1. ``ranking[0]`` is the row index of the first document.
    nbPlus : int
        The number of relevant documents; 0 in a prediction, where it is unknown.

    Examples
    --------
    >>> truth = RankingOutput.from_labels([0, 1, 0, 1])
    >>> truth.ranking, truth.nbPlus
    ([1, 3, 0, 2], 2)
    >>> truth.labelsfromranking()
    [0, 1, 0, 1]
    """

    def __init__(self, ranking: ArrayLike, nbPlus: int) -> None:
        self._order = _validate_permutation(ranking)
        if np.ndim(nbPlus) or not 0 <= nbPlus <= len(self) or nbPlus % 1:
            raise ValueError(f"nbPlus must be an integer from 0 to {len(self)}, got {nbPlus!r}")
        self._n_plus = int(nbPlus)

    @classmethod
    def from_labels(cls, labels: ArrayLike) -> Self:
        """Return the ground truth: the relevant documents (label > 0) first, in index order."""
        values = np.asarray(labels)
        if values.ndim != 1 or values.dtype.kind not in "buif":
            raise ValueError(
                f"labels must be one number per document, got {values.dtype}, shape {values.shape}"
            )
        if np.isnan(values).any():
            raise ValueError("labels hold NaN")
        relevant_first = edition.GROUND_TRUTH.load()
        return cls._from_permutation(relevant_first(values > 0), int(np.count_nonzero(values > 0)))

    @classmethod
    def _from_permutation(cls, order: IndexArray, n_plus: int) -> Self:
        """Wrap an array that is known to be a permutation, with no check and no copy."""
        output = cls.__new__(cls)
        output._order, output._n_plus = order, n_plus
        return output

    @property
    def nbPlus(self) -> int:
        """The number of relevant documents."""
        return self._n_plus

    @property
    def order(self) -> IndexArray:
        """The ranking as a read-only array."""
        self._order.flags.writeable = False
        return self._order

    @property
    def ranking(self) -> list[int]:
        """The ranking as a read-only list."""
        return self._list

    @cached_property
    def _list(self) -> list[int]:
        return _ReadOnlyList(self._order.tolist())

    @property
    def relevant(self) -> BoolArray:
        """For each document, whether it is among the first `nbPlus`."""
        relevant = np.zeros(len(self), np.bool_)
        relevant[self._order[: self.nbPlus]] = True
        return relevant

    def labelsfromranking(self) -> list[int]:
        """Return, for each document, 1 if it is among the first `nbPlus` and 0 otherwise."""
        return self.relevant.astype(int).tolist()

    def compute_ap(self, truth: "RankingOutput") -> float:
        """Return the Average Precision of this ranking, with relevance from `truth`."""
        positions = np.flatnonzero(truth.relevant[self._order]) + 1
        return float(np.mean(np.arange(1, len(positions) + 1) / positions))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a copy or a pickle. The cached list is rebuilt, so that it is read-only too."""
        self._order = state["_order"]
        self._n_plus = state["_n_plus"]

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[int]:
        return iter(self.ranking)

    def __getitem__(self, key: int | slice) -> Any:
        """Return the document at a position. A slice is a batch, and must be the whole ranking."""
        if not isinstance(key, slice):
            return self.ranking[key]
        if key.indices(len(self)) != (0, len(self), 1):
            raise ValueError(
                f"a ranking is one example and cannot be cut into batches: size must be {len(self)}"
            )
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RankingOutput):
            return NotImplemented
        return self.nbPlus == other.nbPlus and np.array_equal(self._order, other._order)

    def __hash__(self) -> int:
        return hash((self._order.tobytes(), self.nbPlus))

    def __repr__(self) -> str:
        shown = np.array2string(self._order, separator=", ", threshold=20)
        return f"RankingOutput({shown}, nbPlus={self.nbPlus})"


def _validate_permutation(ranking: ArrayLike) -> IndexArray:
    """Return `ranking` as an array of indices, or raise a ValueError unless it is a permutation."""
    values = np.asarray(ranking)
    if values.ndim != 1 or values.dtype.kind not in "uif":
        raise ValueError(
            f"ranking must be a flat list of row indices, got {values.dtype}, shape {values.shape}"
        )
    n = len(values)
    problem = f"ranking is not a permutation of 0..{n - 1}"
    valid = (values >= 0) & (values < n) & (values == np.floor(values))
    if not valid.all():
        raise ValueError(f"{problem}: it holds {values[~valid][0]}")
    order = values.astype(np.int64)
    counts = np.bincount(order, minlength=n)
    if not counts.all():
        raise ValueError(f"{problem}: it repeats {counts.argmax()} and lacks {counts.argmin()}")
    return order
