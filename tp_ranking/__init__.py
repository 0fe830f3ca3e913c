"""Ranking by Average Precision with a structured SVM."""

from typing import TYPE_CHECKING

from tp_common import __version__ as __version__
from tp_common.lazy import create_lazy_accessors

if TYPE_CHECKING:
    from tp_common.datasets.loaders import load_mnist
    from tp_ranking.estimator import APRanker
    from tp_ranking.estimator_classifier import APClassifier
    from tp_ranking.estimator_cv import APRankerCV
    from tp_ranking.output import RankingOutput
    from tp_ranking.smodel import SModel
    from tp_ranking.sranking import SRanking

__all__ = [
    "APClassifier",
    "APRanker",
    "APRankerCV",
    "RankingOutput",
    "SModel",
    "SRanking",
    "load_mnist",
]

__getattr__, __dir__ = create_lazy_accessors(
    __name__,
    {
        "APClassifier": ".estimator_classifier",
        "APRanker": ".estimator",
        "APRankerCV": ".estimator_cv",
        "RankingOutput": ".output",
        "SModel": ".smodel",
        "SRanking": ".sranking",
        "load_mnist": "tp_common.datasets.loaders",
    },
)
