"""Refuse a dataset that loads correctly, but on which training would be meaningless."""

import numpy as np

from tp_common.arrays import Array

_MIN_ROW_NUMBER_COUNT = 20  # fewer consecutive labels may be one example of each class
_MAX_RANGE_RATIO = 1.8  # between the pixel ranges of the two splits
_MIN_RANGE_OVERLAP = 0.7  # as a fraction of the narrower range
_RANGE_SAMPLE_IMAGES = 500
_EXTREME_FRACTION = 0.1  # of the images, ignored at each end of a range
_MIN_RANGE_IMAGES = 10  # fewer do not determine a range


def check_split(split: str, images: Array, labels: Array) -> None:
    """Raise a ValueError if the images are blank or identical, or the labels are row numbers."""
    if images.shape[1] > 1 and all(np.ptp(image.astype(float)) == 0 for image in images):
        raise ValueError(
            f"every {split} image is constant. If the files have white strokes on a transparent "
            "background, give them an opaque background of another colour"
        )
    if len(images) > 1 and all(np.array_equal(image, images[0]) for image in images):
        raise ValueError(f"the {split} images are constant: all are identical")
    is_long_enough = labels.dtype.kind == "i" and len(labels) >= _MIN_ROW_NUMBER_COUNT
    if is_long_enough and len(np.unique(labels)) == len(labels):
        raise ValueError(
            f"the {split} labels are all different, like row numbers. Remove that column, or add "
            "a header that names the label column 'label'"
        )


def check_same_scale(x_train: Array, x_test: Array) -> None:
    """Raise a ValueError if the pixel ranges of the splits differ, as 0..255 and 0..1 do."""
    if min(len(x_train), len(x_test)) < _MIN_RANGE_IMAGES:
        return
    (train_low, train_high), (test_low, test_high) = map(_estimate_range, (x_train, x_test))
    narrower, wider = sorted((train_high - train_low, test_high - test_low))
    overlap = min(train_high, test_high) - max(train_low, test_low)
    if wider > _MAX_RANGE_RATIO * narrower or overlap < _MIN_RANGE_OVERLAP * narrower:
        raise ValueError(
            f"the splits have different scales: training pixels range from {train_low:g} to "
            f"{train_high:g}, and test pixels from {test_low:g} to {test_high:g}. Rescale one"
        )


def _estimate_range(images: Array) -> tuple[float, float]:
    """Return the lowest and the highest pixel, ignoring the most extreme images."""
    sample = images[:: 1 + len(images) // _RANGE_SAMPLE_IMAGES].astype(np.float32)
    lowest = np.quantile(sample.min(axis=1), _EXTREME_FRACTION)
    highest = np.quantile(sample.max(axis=1), 1 - _EXTREME_FRACTION)
    return float(lowest), float(highest)
