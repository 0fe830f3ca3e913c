"""Run the experiments of the USPS lab. Nothing here prints or draws."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.datasets import Dataset
from tp_common.i18n import _
from tp_common.logistic.model import compute_logits, encode_one_hot, sigmoid
from tp_common.progress import ProgressTracker, track_silently
from tp_tme8 import edition
from tp_tme8.ascent.history import AscentHistory
from tp_tme8.lab.results import ExperimentResult, Rejection
from tp_tme8.lab.student_adapter import LabAdapter

STOP_TOL, STOP_MAX_ITER = 1e-3, 1000
STEP_FACTORS = (100.0, 0.02, 1.0)
SAMPLES_PER_CLASS = 7


def run_experiment(
    data: Dataset,
    adapter: LabAdapter,
    pair: tuple[Any, Any],
    step: float,
    max_iter: int,
    seed: int,
    track: ProgressTracker = track_silently,
    import_backend: Callable[[], object] | None = None,
) -> ExperimentResult:
    """Run every part of the lab on float64 `data`, and the full edition's extensions.

    `import_backend` is called first. It is slow and uses one core, so the extensions use another.
    """
    labels = data.get_classes()
    labels += sorted(set(data.y_test.tolist()) - set(labels))
    outcome = ExperimentResult(
        data, labels, (labels.index(pair[0]), labels.index(pair[1])), step, max_iter
    )
    parts = (
        _fit_gaussian,
        _fit_one_against_all,
        _compare_steps,
        _fit_class_pair,
        _compare_stopping_rules,
        _compare_rejection_rules,
    )
    with ExitStack() as stack:
        if add_extensions := edition.EXTENSIONS.load_if_available():
            stack.enter_context(add_extensions(outcome, seed, track, bool(import_backend)))
        if import_backend:
            import_backend()
        for run_part in track(parts, _("The lab's experiments")):
            run_part(outcome, adapter)
    return outcome


def _fit_gaussian(outcome: ExperimentResult, adapter: LabAdapter) -> None:
    data = outcome.data
    outcome.means, compute_log_densities = adapter.fit_gaussian(data.x_train, outcome.y_train)
    predictions = (compute_log_densities(X).argmax(axis=0) for X in (data.x_train, data.x_test))
    outcome.add_score("gaussian", *predictions)
    outcome.samples = adapter.generate(data.x_train, outcome.y_train, SAMPLES_PER_CLASS)


def _fit_one_against_all(outcome: ExperimentResult, adapter: LabAdapter) -> None:
    data = outcome.data
    model = adapter.one_against_all(data.x_train, outcome.y_train, outcome.step, outcome.max_iter)
    outcome.logistic = model
    outcome.add_score("logistic", _predict(model, data.x_train), _predict(model, data.x_test))


def _compare_steps(outcome: ExperimentResult, adapter: LabAdapter) -> None:
    """Train the first class of the pair against the rest, at several multiples of the step."""
    targets = (outcome.y_train == outcome.pair[0])[None]
    for factor in STEP_FACTORS:
        step = float(f"{outcome.step * factor:.6g}")
        if factor == 1 and outcome.logistic.curves:  # already computed by one_against_all
            history = outcome.logistic.select_problem(outcome.pair[0])
        else:
            history = adapter.ascend(outcome.data.x_train, targets, step, outcome.max_iter)
        outcome.by_step[step] = history


def _fit_class_pair(outcome: ExperimentResult, adapter: LabAdapter) -> None:
    """Train and test a binary model on the images of the two classes in `outcome.pair`."""
    data, first_class = outcome.data, outcome.pair[0]
    in_train = np.isin(outcome.y_train, outcome.pair)
    in_test = np.isin(outcome.y_test, outcome.pair)
    targets = (outcome.y_train[in_train] == first_class)[None]
    model = adapter.ascend(data.x_train[in_train], targets, outcome.step, outcome.max_iter)
    predicts_first = compute_logits(data.x_test[in_test], model.W, model.b)[0] > 0
    is_correct = predicts_first == (outcome.y_test[in_test] == first_class)
    outcome.pair_model, outcome.pair_accuracy = model, _compute_accuracy(is_correct)


def _compare_stopping_rules(outcome: ExperimentResult, adapter: LabAdapter) -> None:
    X, targets = outcome.data.x_train, encode_one_hot(outcome.y_train)
    outcome.stopped = adapter.ascend(X, targets, outcome.step, STOP_MAX_ITER, STOP_TOL)
    one_update = adapter.ascend(X, targets, outcome.step, 1)
    for name, model in (("criterion", outcome.stopped), ("one_update", one_update)):
        is_correct = _predict(model, outcome.data.x_test) == outcome.y_test
        outcome.stopping_accuracy[name] = float(is_correct.mean())


def _compare_rejection_rules(outcome: ExperimentResult, adapter: LabAdapter) -> None:
    model = outcome.logistic
    probabilities = sigmoid(compute_logits(outcome.data.x_test, model.W, model.b))
    is_correct = outcome.scores["logistic"].predicted == outcome.y_test
    second, top = np.sort(probabilities, axis=0)[-2:]
    gap = top - second

    def apply_rule(min_top: float = -1.0, min_gap: float = 0.0) -> Rejection:
        is_rejected = adapter.reject(probabilities, min_top, min_gap)
        return Rejection(int(is_rejected.sum()), _compute_accuracy(is_correct[~is_rejected]))

    fractions = np.linspace(0.01, 0.5, 50)
    no_rejection = apply_rule()
    by_top = [apply_rule(min_top=threshold) for threshold in np.quantile(top, fractions)]
    by_gap = [apply_rule(min_gap=threshold) for threshold in np.quantile(gap, fractions)]
    outcome.rejection_curves = {"top": [no_rejection, *by_top], "gap": [no_rejection, *by_gap]}
    outcome.rejection_cases = {"none": no_rejection, "top_0.5": apply_rule(min_top=0.5)}
    for percent in (5, 10, 20):
        outcome.rejection_cases[f"gap_{percent}"] = apply_rule(min_gap=np.percentile(gap, percent))


def _predict(model: AscentHistory, X: Array) -> Array:
    """Return the index of the class with the highest logit, for each row of `X`."""
    return compute_logits(X, model.W, model.b).argmax(axis=0)


def _compute_accuracy(is_correct: Array) -> float | None:
    return float(is_correct.mean()) if is_correct.size else None
