"""Generative against discriminative classifiers of handwritten digits."""

from typing import TYPE_CHECKING

from tp_common import __version__ as __version__
from tp_common.lazy import create_lazy_accessors

if TYPE_CHECKING:
    from tp_common.datasets.loaders import load_usps
    from tp_tme8.classifiers import GaussianClassifier, LogisticClassifier
    from tp_tme8.gaussian import learnGauss, logpobs
    from tp_tme8.rejection import reject

__all__ = [
    "GaussianClassifier",
    "LogisticClassifier",
    "learnGauss",
    "load_usps",
    "logpobs",
    "reject",
]

__getattr__, __dir__ = create_lazy_accessors(
    __name__,
    {
        "GaussianClassifier": ".classifiers",
        "LogisticClassifier": ".classifiers",
        "learnGauss": ".gaussian",
        "load_usps": "tp_common.datasets.loaders",
        "logpobs": ".gaussian",
        "reject": ".rejection",
    },
)
