"""The two datasets as the labs use them, for students' experiments."""

from tp_common.arrays import Array
from tp_common.datasets.builtin import BUNDLED_ROWS, load_dataset


def load_mnist(train_size: int = BUNDLED_ROWS) -> tuple[Array, Array, Array, Array]:
    """Return X, Y, XT, YT: the first `train_size` training images, and the 10,000 test images.

    Each row of X holds 784 pixels from 0 to 1, and Y holds the digits. The first 1,000 training
    images come with the package; more are downloaded.

    >>> X, Y, XT, YT = load_mnist()
    >>> X.shape, XT.shape, Y[:3].tolist()
    ((1000, 784), (10000, 784), [5, 0, 4])
    """
    data = (
        load_dataset("mnist", train_size).select_training_rows(train_size).scale_pixels("float32")
    )
    return data.x_train, data.y_train, data.x_test, data.y_test


def load_usps() -> tuple[Array, Array, Array, Array]:
    """Return X, Y, XT, YT: 7,291 training and 2,007 test images, downloaded on first use.

    Each row of X holds 256 pixels from 0 to 2, in float64, and Y holds the digits.
    """
    data = load_dataset("usps").scale_pixels("float64")
    return data.x_train, data.y_train, data.x_test, data.y_test
