"""Ground truths and input transforms that the cases of `psi` and `lai` share."""

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Inputs
from tp_common.exercise.checks.images import draw_small_images, pad_columns
from tp_ranking import reference
from tp_ranking.exercise.checks.outputs import get_labels

_PIXEL_COUNT = 784
_IMAGE_COUNT = 200  # more than 127 negatives, so that counts overflow a narrow integer


def build_truth_inputs(labels: Array, rng: np.random.Generator | None = None) -> Inputs:
    """Return a ground truth of `labels` as inputs. With `rng`, each class is shuffled."""
    documents = np.arange(len(labels)) if rng is None else rng.permutation(len(labels))
    return {
        "truth": documents[reference.ground_truth(labels[documents])],
        "n_plus": int(sum(labels)),
    }


def draw_labelled_images(rng: np.random.Generator) -> tuple[Array, Array]:
    """Return real images, and labels that are 1 for the digit 8."""
    X, digits = draw_small_images(rng, _IMAGE_COUNT)
    return X, (digits == 8).astype(int)


def pad_features(inputs: Inputs) -> Inputs:
    """Pad X and w with zeros to the number of pixels in MNIST."""
    return {name: pad_columns(inputs[name], _PIXEL_COUNT) for name in ("X", "w") if name in inputs}


def select_rows(inputs: Inputs, rows: Array) -> Inputs:
    """Keep only the documents in `rows`, which must be in ascending order."""
    selected = {"X": inputs["X"][rows], "n_plus": int(get_labels(inputs)[rows].sum())}
    ranking_names = [name for name in ("truth", "order") if name in inputs]
    return selected | {name: _reindex_ranking(inputs[name], rows) for name in ranking_names}


def _reindex_ranking(ranking: Array, rows: Array) -> Array:
    """Restrict `ranking` to `rows`, and index it into them."""
    return np.searchsorted(rows, ranking[np.isin(ranking, rows)])


def reduce_documents(inputs: Inputs) -> list[Inputs]:
    """Return successively smaller subsets of a case, each with both classes."""
    truth, n_plus = inputs["truth"], inputs["n_plus"]
    sizes = [(n_plus // k + 1, len(truth) // k) for k in (2, 4, 8, 16, 50)]
    return [select_rows(inputs, np.sort(np.r_[truth[:P], truth[-N:]])) for P, N in sizes]
