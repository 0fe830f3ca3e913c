"""Small labelled datasets and input transforms that several tasks share."""

from collections.abc import Iterator

import numpy as np

from tp_common.exercise.checks.answer_key import Case, Inputs
from tp_common.exercise.checks.images import pad_columns
from tp_common.i18n import N_

_PIXEL_COUNT, _CLASS_COUNT = 256, 10
NONCONSECUTIVE_CLASSES = N_("the classes are not numbered 0 to K-1")
SINGLE_IMAGE_CLASS = N_("a class has a single image")


def generate_labelled_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield X and Y. Pixels are multiples of a power of two, so a zero variance is exactly 0."""

    def draw_inputs(n: int, d: int, labels: list[int]) -> Inputs:
        return {"X": rng.integers(0, 17, (n, d)) / 8, "Y": rng.permutation(np.resize(labels, n))}

    yield Case({"X": np.array([[0.0], [1], [1], [4]]), "Y": np.array([0, 0, 1, 1])})
    yield Case({"X": np.array([[0.0, 2], [1, 2], [1, 0], [3, 1]]), "Y": np.array([0, 0, 1, 1])})
    yield Case(
        {"X": np.array([[0.0, 1], [2**-10, 2], [1, 0], [2, 0]]), "Y": np.array([1, 1, 0, 0])}
    )
    for n, d, labels in ((7, 2, [0, 1, 2]), (11, 4, [2, 0, 1, 1]), (25, 5, list(range(10)))):
        yield Case(draw_inputs(n, d, labels))
    yield Case(
        {"X": np.array([[0.0, 2], [1, 2], [1, 0]]), "Y": np.array([0, 0, 1])}, SINGLE_IMAGE_CLASS
    )
    yield Case(draw_inputs(4, 2, [1, 2]), NONCONSECUTIVE_CLASSES)
    yield Case(draw_inputs(8, 3, [17, 2, 8]), NONCONSECUTIVE_CLASSES)


def pad_to_usps(inputs: Inputs) -> Inputs:
    """Add constant pixels, and further classes, up to the sizes of USPS."""
    padded: Inputs = {
        name: pad_columns(inputs[name], _PIXEL_COUNT) for name in ("X", "w") if name in inputs
    }
    if "label" in inputs:  # the check of `generate` relies on the first pixels and the last one
        extra_count = _PIXEL_COUNT - inputs["X"].shape[1]
        padded["X"] = np.insert(inputs["X"], [-1] * extra_count, 1.0, axis=1)
    if "theta" in inputs:
        theta = inputs["theta"][np.arange(_CLASS_COUNT) % len(inputs["theta"])]
        means, variances = theta[:, 0], theta[:, 1]
        padded["theta"] = np.stack(
            (pad_columns(means, _PIXEL_COUNT), pad_columns(variances, _PIXEL_COUNT, 1.0)), axis=1
        )
    if "Y" in inputs:
        new_labels = np.setdiff1d(np.arange(_CLASS_COUNT), inputs["Y"]).repeat(2)
        new_images = padded["X"][np.arange(len(new_labels)) % len(inputs["Y"])]
        padded |= {"X": np.r_[padded["X"], new_images], "Y": np.r_[inputs["Y"], new_labels]}
    if "probabilities" in inputs:
        padded["probabilities"] = pad_columns(inputs["probabilities"].T, _CLASS_COUNT).T
    return padded


def select_images(inputs: Inputs, rows: slice) -> Inputs:
    """Keep only `rows` of the images and their labels."""
    return {name: inputs[name][rows].copy() for name in ("X", "Y", "y") if name in inputs}


def _select_pixels(inputs: Inputs, pixels: slice) -> Inputs:
    """Keep only `pixels` of the images and of the parameters."""
    return {name: inputs[name][..., pixels] for name in ("X", "w", "theta") if name in inputs}


def iter_reduced_inputs(inputs: Inputs) -> Iterator[Inputs]:
    """Yield subsets of a case on real images: fewer images, and single pixels."""
    for rows in (slice(None), slice(20), slice(6)):
        subset = inputs | select_images(inputs, rows)
        yield subset
        yield from (
            _select_pixels(subset, slice(j, j + 1))
            | {k: subset[k] for k in ("Y", "y") if k in subset}
            for j in range(2, 64, 5)
        )
