"""A validated dataset of square greyscale images, with a training split and a test split."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from tp_common.arrays import Array
from tp_common.datasets import sanity
from tp_common.errors import UserError
from tp_common.i18n import _, format_number

MAX_CLASSES = 100
_MAX_COUNT_DEVIATION = 5.0  # in standard deviations; exceeded by chance once in a million


@dataclass(frozen=True)
class Dataset:
    """Images as rows of pixels, shape (images, side²), with one label each."""

    name: str
    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array

    @classmethod
    def from_arrays(cls, name: str, *arrays: Array) -> Self:
        """Validate x_train, y_train, x_test and y_test as stored, or raise a ValueError."""
        x_train, y_train = _validate_split("training", *arrays[:2])
        x_test, y_test = _validate_split("test", *arrays[2:])
        if x_train.shape[1] != x_test.shape[1]:
            raise ValueError(
                f"training images have {x_train.shape[1]} pixels and test images {x_test.shape[1]}"
            )
        if (y_train.dtype.kind == "U") != (y_test.dtype.kind == "U"):
            raise ValueError("one part has text labels and the other numbers")
        sanity.check_split("training", x_train, y_train)
        sanity.check_split("test", x_test, y_test)
        sanity.check_same_scale(x_train, x_test)
        return cls(name, x_train, y_train, x_test, y_test)

    @property
    def side(self) -> int:
        """The width and height of an image."""
        return math.isqrt(self.x_train.shape[1])

    def __str__(self) -> str:
        counts = format_number(len(self.y_train)), format_number(len(self.y_test))
        return _("{}, {} training and {} test images").format(self.name, *counts)

    def summarize(self) -> dict[str, Any]:
        """Return the dataset's entry in results.json."""
        return {"name": self.name, "n_train": len(self.y_train), "n_test": len(self.y_test)}

    def get_classes(self) -> list[Any]:
        """Return the sorted training labels, or raise `UserError` if there are too few or many."""
        labels = np.unique(self.y_train).tolist()
        if not 2 <= len(labels) <= MAX_CLASSES:
            raise UserError(
                f"this run needs from 2 to {MAX_CLASSES} classes, and the training images of "
                f"{self.name} have {len(labels):,}."
            )
        return labels

    def parse_label(self, text: str) -> Any:
        """Return the training label that a user typed as `text`."""
        labels = {str(label): label for label in np.unique(self.y_train).tolist()}
        if text not in labels:
            raise UserError(
                f"no image among the {len(self.y_train):,} training images of {self.name} has the "
                f"label {text!r}. Their labels are {', '.join(list(labels)[:30])}."
            )
        return labels[text]

    def select_training_rows(self, row_count: int, seed: int = 0) -> Self:
        """Keep the first `row_count` training images, or a stratified sample if they are biased."""
        labels = self.y_train
        if row_count > len(labels):
            raise UserError(f"{self.name} has {len(labels):,} training images, not {row_count:,}.")
        selected: Any = slice(row_count)
        if row_count < len(labels) and not _is_representative_prefix(labels, row_count):
            selected = _draw_stratified_sample(labels, row_count, np.random.default_rng(seed))
        return replace(self, x_train=self.x_train[selected], y_train=labels[selected])

    def scale_pixels(self, dtype: DTypeLike) -> Self:
        """Convert to `dtype`, and divide by the largest training pixel unless it is in [0.5, 2]."""
        maximum = float(self.x_train.max())
        scale = 1.0 if 0.5 <= maximum <= 2 or maximum <= 0 else maximum
        return replace(
            self,
            x_train=np.divide(self.x_train, scale, dtype=dtype),
            x_test=np.divide(self.x_test, scale, dtype=dtype),
        )


def _is_representative_prefix(labels: Array, row_count: int) -> bool:
    """Return whether the first `row_count` labels could come from a shuffled file."""
    classes, class_indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    expected = counts * row_count / len(labels)
    excess = np.bincount(class_indices[:row_count], minlength=len(classes)) - expected
    is_sorted = np.count_nonzero(np.diff(class_indices)) < len(classes)
    return not is_sorted and bool(
        (np.abs(excess) <= _MAX_COUNT_DEVIATION * np.sqrt(expected + 1)).all()
    )


def _draw_stratified_sample(labels: Array, row_count: int, rng: np.random.Generator) -> Array:
    """Return `row_count` shuffled indices, with each class in proportion and at least once."""
    shuffled = rng.permutation(len(labels))
    class_indices, counts = np.unique(labels[shuffled], return_inverse=True, return_counts=True)[1:]
    by_class = np.argsort(class_indices, kind="stable")
    index_in_class = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    fraction_before = index_in_class / np.repeat(counts, counts)
    return shuffled[np.sort(by_class[np.argsort(fraction_before, kind="stable")[:row_count]])]


def _validate_split(split: str, images: Array, labels: Array) -> tuple[Array, Array]:
    """Return one split's images as rows, and its labels, or raise a ValueError."""
    if images.ndim < 2 or images.size == 0 or images.dtype.kind not in "buif":
        raise ValueError(f"the {split} images are not images: {images.dtype}, shape {images.shape}")
    sizes = [size for size in images.shape[1:] if size != 1]
    pixels = math.prod(sizes)
    side = math.isqrt(pixels)
    if side * side != pixels or sizes not in ([], [pixels], [side, side]):
        raise ValueError(
            f"the {split} images are not square and greyscale: shape {images.shape[1:]}"
        )
    if images.dtype.kind == "f" and not np.isfinite(images).all():
        raise ValueError(f"the {split} images hold NaN or infinite pixels")
    labels = _validate_labels(split, labels)
    if len(labels) != len(images):
        raise ValueError(f"there are {len(images):,} {split} images but {len(labels):,} labels")
    return images.reshape(len(images), pixels), labels


def _validate_labels(split: str, labels: Array) -> Array:
    """Return one integer or string per image, or raise a ValueError."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)  # one-hot, as Keras's to_categorical writes them
    if labels.ndim != 1:
        raise ValueError(f"expected one {split} label per image, got shape {labels.shape}")
    if labels.dtype.kind in "SU":
        return labels.astype(str)
    if labels.dtype.kind not in "buif" or not np.isfinite(labels).all() or (labels % 1).any():
        raise ValueError(f"the {split} labels must be integers or text")
    return labels.astype(np.int64)
