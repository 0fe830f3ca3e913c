"""Run the ranking lab: train every model on every query, and evaluate it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.datasets import Dataset
from tp_common.i18n import _
from tp_common.progress import ProgressTracker, track_silently
from tp_ranking import edition
from tp_ranking.lab.baselines import train_keras_baseline, train_numpy_baseline
from tp_ranking.metrics import bootstrap_aps, compute_average_precision
from tp_ranking.output import RankingOutput

RESAMPLE_COUNT = 1000
_INTERVAL_QUANTILES = (0.025, 0.975)  # a 95% bootstrap interval


@dataclass(frozen=True)
class ExperimentSettings:
    """What to train. `ranker` and `ground_truth` may be a student's."""

    ranker: Callable[..., Any]
    backend: str = "numpy"
    seed: int = 0
    epochs: int = 100
    learning_rate: float = 0.1
    solver: str = "subgradient"
    model: str = "linear"
    ground_truth: Callable[[Array], RankingOutput] = RankingOutput.from_labels


@dataclass(frozen=True)
class ModelResult:
    """One model's results on one query. `weights` is None if the model is not linear."""

    train_scores: Array
    test_scores: Array
    weights: Array | None
    metrics: dict[str, float]
    curves: dict[str, list[float]]


@dataclass
class Query:
    """All models, trained to put the images of one class first."""

    label: Any
    train_relevant: Array
    test_relevant: Array
    models: dict[str, ModelResult] = field(default_factory=dict)


@dataclass(frozen=True)
class Difference:
    """Mean test AP of `model` minus that of `other`, with its 95% bootstrap interval."""

    model: str
    other: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ExperimentResult:
    """The results of every model on every query."""

    data: Dataset
    settings: ExperimentSettings
    queries: list[Query]
    differences: list[Difference]

    @property
    def models(self) -> list[str]:
        return list(self.queries[0].models)

    def compute_mean(self, model: str, metric: str) -> float:
        """Return one of a model's metrics, averaged over the queries."""
        return float(np.mean([query.models[model].metrics[metric] for query in self.queries]))


def run_experiment(
    data: Dataset,
    labels: list[Any],
    settings: ExperimentSettings,
    track: ProgressTracker = track_silently,
) -> ExperimentResult:
    """Run one query for each of `labels`."""
    queries = [Query(label, data.y_train == label, data.y_test == label) for label in labels]
    trainers = [_Trainer(data, query, settings, track) for query in queries]
    for trainer in track(trainers, _("Lab baseline") + f" ({settings.backend})"):
        trainer.train_baseline()
    for trainer in trainers:
        trainer.train_structured()
    for trainer in track(trainers, _("Tuned logistic regression")):
        trainer.train_tuned_logistic()
    for trainer in trainers if settings.model == "cnn" else ():
        trainer.train_networks()
    return ExperimentResult(data, settings, queries, _compare_models(data, queries, settings.seed))


@dataclass(frozen=True)
class _Trainer:
    """Trains the models of one query, and adds their results to it."""

    data: Dataset
    query: Query
    settings: ExperimentSettings
    track: ProgressTracker

    def train_baseline(self) -> None:
        """Train the lab's sigmoid unit on the selected backend."""
        X, y = self.data.x_train, self.query.train_relevant
        train = train_keras_baseline if self.settings.backend == "keras" else train_numpy_baseline
        epochs = train(X, y, self.settings.seed)
        curves = {"train_ap": [compute_average_precision(y, X @ w) for w, _b in epochs]}
        self._add_linear_result("baseline", *epochs[-1], curves=curves)

    def train_tuned_logistic(self) -> None:
        """Train a logistic regression whose penalty is cross-validated."""
        X, y = self.data.x_train, self.query.train_relevant
        (w, b), C = edition.TUNED_LOGISTIC.load()(X, y, self.settings.seed)
        self._add_linear_result("logistic", w, b, C=C)

    def train_structured(self) -> None:
        """Train the structured ranker. Other solvers are compared with subgradient descent."""
        if self.settings.solver == "subgradient":
            return self._train_by_subgradient("structured")
        from tp_ranking.estimator import APRanker

        ranker = APRanker(loss=self.settings.solver, units="raw")  # the penalty of the lab
        ranker.fit(self.data.x_train, self.query.train_relevant)
        metrics = {"alpha": ranker.alpha_, "iterations": ranker.n_iter_}
        hinge = ranker
        if self.settings.solver == "hinge":
            metrics["gap"] = ranker.gap_
        else:
            hinge = APRanker(units="raw").fit(self.data.x_train, self.query.train_relevant)
        self._add_linear_result("structured", ranker.coef_, curves=hinge.history_, **metrics)
        return self._train_by_subgradient(
            "subgradient", llambda=hinge.alpha_
        )  # on the same objective

    def train_networks(self) -> None:
        """Train the CNN with the AP loss, and with cross-entropy."""
        train_network = edition.CNN.load()
        X, y = self.data.x_train, self.query.train_relevant
        for loss in ("ap", "entropy"):
            network = train_network(X, y, loss, self.settings.seed, self.track)
            train, test = (network.predict(x, 500, verbose=0)[:, 0] for x in (X, self.data.x_test))
            self._add_result(f"cnn_{loss}", train, test, None, {}, {})

    def _train_by_subgradient(self, name: str, llambda: float | None = None) -> None:
        """Train the `SRanking` class of the settings, and store its result as `name`."""
        X, settings = self.data.x_train, self.settings
        truth = settings.ground_truth(self.query.train_relevant.astype(int))
        model = settings.ranker(truth, X.shape[1], len(X), settings.learning_rate, settings.epochs)
        if llambda is not None:
            model.llambda = llambda
        label = _("Structured ranker, class {}").format(self.query.label)
        model.progress = lambda epochs: self.track(epochs, label)
        model.fit(X, truth)
        history = getattr(model, "history", {})
        curves = {}
        if history.get("loss"):  # a student's own `fit` may record nothing
            curves = {**history, "train_ap": [1 - loss for loss in history["loss"]]}
        self._add_linear_result(name, np.ravel(model.w), curves=curves)

    def _add_linear_result(
        self,
        name: str,
        w: Array,
        b: float | None = None,
        curves: dict[str, list[float]] | None = None,
        **metrics: float,
    ) -> None:
        """Add a linear model. One with an intercept `b` also classifies, so it has an accuracy."""
        data, query = self.data, self.query
        train, test = (X @ w.astype(X.dtype) for X in (data.x_train, data.x_test))
        if b is not None:
            metrics["train_accuracy"] = float(np.mean((train + b > 0) == query.train_relevant))
            metrics["test_accuracy"] = float(np.mean((test + b > 0) == query.test_relevant))
        self._add_result(name, train, test, w, metrics, curves or {})

    def _add_result(
        self,
        name: str,
        train: Array,
        test: Array,
        weights: Array | None,
        metrics: dict[str, float],
        curves: dict[str, list[float]],
    ) -> None:
        """Compute a model's AP from its scores on both splits, and store its result."""
        aps = {
            "train_ap": compute_average_precision(self.query.train_relevant, train),
            "test_ap": compute_average_precision(self.query.test_relevant, test),
        }
        self.query.models[name] = ModelResult(train, test, weights, aps | metrics, curves)


def _compare_models(data: Dataset, queries: list[Query], seed: int) -> list[Difference]:
    """Return the differences in mean test AP between pairs of models, with bootstrap intervals."""
    names = list(queries[0].models)
    scored_lists = [
        (q.test_relevant, q.models[name].test_scores) for name in names for q in queries
    ]
    resampled_aps = bootstrap_aps(data.y_test, scored_lists, RESAMPLE_COUNT, seed).reshape(
        RESAMPLE_COUNT, len(names), -1
    )
    resampled_means = dict(zip(names, resampled_aps.mean(axis=2).T, strict=True))
    means = {name: np.mean([q.models[name].metrics["test_ap"] for q in queries]) for name in names}
    pairs = [
        ("structured", "baseline"),
        ("structured", "logistic"),
        ("logistic", "baseline"),
        ("structured", "subgradient"),
        ("cnn_ap", "cnn_entropy"),
    ]
    return [
        Difference(
            a,
            b,
            float(means[a] - means[b]),
            *np.quantile(resampled_means[a] - resampled_means[b], _INTERVAL_QUANTILES).tolist(),
        )
        for a, b in pairs
        if b in names
    ]
