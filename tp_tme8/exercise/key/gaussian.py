"""The cases and the known incorrect implementations of `learnGauss`, `logpobs` and `generate`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, ComputedKey, Inputs, Outputs
from tp_common.exercise.checks.images import draw_small_images
from tp_common.i18n import N_
from tp_tme8 import reference
from tp_tme8.exercise.key import inputs as changes
from tp_tme8.exercise.key.inputs import NONCONSECUTIVE_CLASSES, generate_labelled_cases

_MEANS, _VARIANCES = "theta[:, 0]", "theta[:, 1]"
_SAMPLE_COUNT = 3000
_OTHER_RANGE = N_("the noise takes pixels past X.max(), or X.min() is not 0")


def _generate_learn_gauss_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield small labelled sets, an integer array and real images."""
    yield from (replace(case, atol=1e-7) for case in generate_labelled_cases(rng))
    integer_inputs = {"X": np.array([[0], [1], [1], [4]]), "Y": np.array([0, 0, 1, 1])}
    yield Case(integer_inputs, N_("X is an array of integers"))
    X, Y = draw_small_images(rng, 100)
    yield Case({"X": X, "Y": Y}, has_real_images=True, atol=1e-7)


def _solve_learn_gauss(X: Array, Y: Array) -> Outputs:
    """Return the expected means and variances."""
    theta = reference.learnGauss(X, Y)
    return {_MEANS: theta[:, 0], _VARIANCES: theta[:, 1]}


def _run_learn_gauss_mistakes(X: Array, Y: Array) -> Iterator[tuple[str, Outputs]]:
    """Yield the id and the outputs of each known mistake in `learnGauss`."""
    classes, counts = np.unique(Y, return_counts=True)
    means, correct = _solve_learn_gauss(X, Y).values()
    v, n = np.array([X[c == Y].var(axis=0) for c in classes]), counts[:, None]
    squares = v + means**2
    for mistake_id, variances in (
        ("zero_variance_kept", v),
        ("deviations_returned", np.sqrt(correct)),
        ("variance_ddof", v * n / np.maximum(n - 1, 1) + (v == 0)),
        ("variance_not_averaged", v * n + (v == 0)),
        ("variance_over_all_images", v * n / len(X) + (v == 0)),
        ("variance_not_centred", squares + (squares == 0)),
    ):
        yield mistake_id, {_MEANS: means, _VARIANCES: variances}
    for threshold in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6):
        yield "small_variances_replaced", {_MEANS: means, _VARIANCES: np.where(v < threshold, 1, v)}
    for threshold in (1, 0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6):
        yield "variance_floor", {_MEANS: means, _VARIANCES: np.maximum(v, threshold)}
        yield "variance_offset", {_MEANS: means, _VARIANCES: v + threshold}
    yield "zero_mean_replaced", {_MEANS: means + (means == 0)}
    yield "moments_swapped", {_MEANS: correct, _VARIANCES: means}
    pooled = np.tile(X.var(axis=0), (len(classes), 1))
    yield "pooled_variance", {_VARIANCES: pooled + (pooled == 0)}
    order = np.argsort(np.unique(Y, return_index=True)[1])
    yield "class_order", {_MEANS: means[order], _VARIANCES: correct[order]}


LEARN_GAUSS = ComputedKey(
    _solve_learn_gauss,
    _generate_learn_gauss_cases,
    _run_learn_gauss_mistakes,
    variations={"Y": lambda inputs: {"Y": np.roll(inputs["Y"], 1)}},
    reduce_inputs=changes.iter_reduced_inputs,
)


def _generate_logpobs_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield random cases, real images with tiny variances, and a density that underflows."""
    for n, d, classes in (
        (1, 1, 1),
        (1, 2, 2),
        (3, 1, 2),
        (2, 3, 2),
        (4, 2, 3),
        (5, 4, 3),
        (3, 6, 10),
    ):
        theta = np.stack((rng.uniform(0, 2, (classes, d)), rng.uniform(0.1, 0.9, (classes, d))), 1)
        yield Case({"X": rng.uniform(0, 2, (n, d)).round(1), "theta": theta.round(2)})
    X, Y = draw_small_images(rng, 100)
    yield Case({"X": X[:20], "theta": reference.learnGauss(X, Y)}, has_real_images=True, atol=1e-3)
    theta = reference.learnGauss(X, Y)
    low_variance_pixels = np.resize(
        np.flatnonzero(theta[0, 1] < 1e-3), 100
    )  # USPS has as many small variances
    yield Case(
        {"X": X[:2, low_variance_pixels], "theta": theta[:3, :, low_variance_pixels]},
        has_real_images=True,
        atol=1e-3,
    )
    distant_inputs = {"X": np.array([[90.0]]), "theta": np.array([[[0.0], [1.0]]])}
    yield Case(distant_inputs, N_("an image is so far from a class that its density rounds to 0"))


def _run_logpobs_mistakes(X: Array, theta: Array) -> Iterator[tuple[str, Outputs]]:
    """Yield the id and the output of each known mistake in `logpobs`."""
    m, v = theta[:, None, 0], theta[:, None, 1]
    squares, logs = (X - m) ** 2, np.log(2 * np.pi * v)
    for mistake_id, terms in (
        ("log_term_missing", squares / v),
        ("half_missing", 2 * (logs + squares / v)),
        ("half_missing_on_square", logs + 2 * squares / v),
        ("half_missing_on_log", 2 * logs + squares / v),
        ("two_pi_missing", np.log(v) + squares / v),
        ("pi_rounded", np.log(6.28 * v) + squares / v),
        ("times_variance", logs + squares * v),
        ("variance_read_as_deviation", logs + np.log(v) + squares / v**2),
        ("not_squared", logs + (X - m) / v),
        ("not_squared", logs + np.abs(X - m) / v),
        ("mean_over_pixels", (logs + squares / v) / X.shape[1]),
    ):
        yield mistake_id, {"logpobs": -0.5 * terms.sum(axis=2)}
    correct = reference.logpobs(X, theta)
    yield "transposed", {"logpobs": correct.T}
    yield "density_underflow", {"logpobs": np.log(np.exp(correct))}


def _fill_theta_row(inputs: Inputs, row: int, value: float) -> Inputs:
    """Set all means (`row` 0) or all variances (`row` 1) to `value`."""
    theta = inputs["theta"].copy()
    theta[:, row] = value
    return {"theta": theta}


LOGPOBS = ComputedKey(
    lambda X, theta: {"logpobs": reference.logpobs(X, theta)},
    _generate_logpobs_cases,
    _run_logpobs_mistakes,
    variations={
        "X": lambda inputs: {"X": inputs["X"] + 1},
        _MEANS: lambda inputs: _fill_theta_row(inputs, 0, 0),
        _VARIANCES: lambda inputs: _fill_theta_row(inputs, 1, 1),
    },
    reduce_inputs=changes.iter_reduced_inputs,
)


def _generate_sampling_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield cases whose class has a constant pixel, two central pixels and one near a bound."""

    def build_inputs(last_mean: float, label: int, other: int, low: float = 0.0) -> Inputs:
        means = np.array([1.0, rng.uniform(0.8, 0.9), rng.uniform(1.1, 1.2), last_mean]).round(2)
        stds = np.array([0.0, 0.125, rng.uniform(0.16, 0.18), 0.125]).round(3)
        X = low + np.array([np.zeros(4), means - stds, np.full(4, 2.0), means + stds])
        Y = np.array([other, label, other, label])
        return {
            "X": X,
            "Y": Y,
            "label": label,
            "count": _SAMPLE_COUNT,
            "seed": int(rng.integers(2**31)),
        }

    yield from (Case(build_inputs(0.2, 1, 0)), Case(build_inputs(0.2, 0, 1)))
    yield from (Case(build_inputs(0.2, 1, 0) | {"count": count}) for count in (1, 4))
    X, Y = draw_small_images(rng, 100)
    yield Case(
        build_inputs(0.2, 1, 0) | {"X": X, "Y": Y, "label": 3, "count": 400}, has_real_images=True
    )
    for last_mean, low in ((1.8, 0), (0.2, 0.25), (0.2, -0.25), (1.8, 0.25)):
        yield Case(build_inputs(last_mean, 1, 0, low), _OTHER_RANGE)
    unit_variance_inputs = build_inputs(0.2, 1, 0)  # times 8, pixel 1 has a true variance of 1
    yield Case(
        unit_variance_inputs | {"X": 8 * unit_variance_inputs["X"]},
        N_("a true variance is exactly 1"),
    )
    yield Case(build_inputs(0.2, 3, 8), NONCONSECUTIVE_CLASSES)


def _compute_moments(X: Array, Y: Array, label: int, **_: Any) -> Outputs:
    """Return the means and standard deviations of class `label`, and the other images' means."""
    images, others = X[label == Y], X[label != Y]
    return {
        "means": images.mean(axis=0),
        "spreads": images.std(axis=0),
        "others": others.mean(axis=0),
    }


GENERATE = ComputedKey(_compute_moments, _generate_sampling_cases)
