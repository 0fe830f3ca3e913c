"""The cases of `ascend`, and its known incorrect implementations."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tp_common.exercise.checks.answer_key import Case, ComputedKey, Inputs, Outputs
from tp_common.i18n import N_
from tp_tme8 import reference
from tp_tme8.exercise.key import inputs as changes
from tp_tme8.exercise.key import logistic
from tp_tme8.exercise.key.logistic import build_inputs

_CURVE = N_("the list of likelihoods")
_StoppingRule = Callable[[list[float], float], bool]


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield one update, a few, early stops, then a first update that lowers the likelihood."""

    def add_settings(inputs: Inputs, step: float, max_iter: int, tol: float = 0.0) -> Inputs:
        return inputs | {"step": step, "max_iter": max_iter, "tol": tol}

    first, *others = logistic.generate_inputs(rng)
    old, new = reference.ascend(**add_settings(first, 0.5, 1))[2]
    intermediate_tol = round(
        abs(new - old) / (old * new) ** 0.5, 3
    )  # stops by the previous L, not the new
    overshoot = build_inputs([[2], [2], [2], [1]], [0, 0, 0, 1], [0], 0.0)
    large_total = build_inputs([[1], [2], [0], [1]] * 5, [1, 0, 1, 0] * 5, [0], 0.0)
    for inputs in (
        add_settings(first, 0.5, 1),
        add_settings(first, 0.5, 3),
        add_settings(first, 0.5, 3, 0.01),
        add_settings(first, 0.3, 50, 0.04),
        add_settings(first, 0.5, 3, intermediate_tol),
        add_settings(overshoot, 1.0, 6, 0.001),
        add_settings(overshoot, 1.0, 1),  # its last L is not its highest
        add_settings(large_total, 0.02, 50, 0.02),
        *(add_settings(other, 0.05, 2 + len(other["y"]) % 7) for other in others[1:]),
    ):
        yield Case(inputs)
    yield Case(add_settings(logistic.draw_image_inputs(rng), 0.005, 4), has_real_images=True)
    yield Case(add_settings(first, 0.5, 0), N_("max_iter is 0"))


def _name_outputs(w: Any, b: Any, curve: Any) -> Outputs:
    """Return the three results of `ascend` by name."""
    return {"w": np.array(w), "b": np.array(b), _CURVE: np.array(curve)}


def _has_converged(L: list[float], tol: float) -> bool:
    """Return whether the last relative change of the likelihoods `L` is below `tol`."""
    return abs(L[-1] - L[-2]) < tol * abs(L[-2])


def _run_mistakes(**inputs: Any) -> Iterator[tuple[str, Outputs]]:
    """Yield the id and the outputs of each known mistake."""
    X, y, step = inputs["X"], inputs["y"], inputs["step"]
    start = inputs["w"], inputs["b"]

    def compute_gradient(w: Any, b: Any) -> tuple[Any, Any]:
        return reference.gradient(X, y, w, b)

    def apply_update(
        w: Any, b: Any, gradient: tuple[Any, Any], scale: Any = (1, 1)
    ) -> tuple[Any, Any]:
        return w + scale[0] * step * gradient[0], b + scale[1] * step * gradient[1]

    def run_variant(
        update: Callable[..., Any] = lambda w, b: apply_update(w, b, compute_gradient(w, b)),
        stop: _StoppingRule = _has_converged,
        extra_updates: int = 0,
        initial_weights: tuple[Any, Any] = start,
    ) -> Outputs:
        """Return what `ascend` does with any of its pieces replaced."""
        w, b = initial_weights
        L = [reference.log_likelihood(X, y, w, b)]
        for _ in range(inputs["max_iter"] + extra_updates):
            w, b = update(w, b)
            L.append(reference.log_likelihood(X, y, w, b))
            if stop(L, inputs["tol"]):
                break
        return _name_outputs(w, b, L)

    def update_b_after_w(w: Any, b: Any) -> tuple[Any, Any]:
        w = apply_update(w, b, compute_gradient(w, b))[0]
        return w, apply_update(w, b, compute_gradient(w, b))[1]

    def update_w_after_b(w: Any, b: Any) -> tuple[Any, Any]:
        b = apply_update(w, b, compute_gradient(w, b))[1]
        return apply_update(w, b, compute_gradient(w, b))[0], b

    yield "bias_after_weights", run_variant(update_b_after_w)
    yield "weights_after_bias", run_variant(update_w_after_b)
    yield "stale_gradient", run_variant(lambda w, b: apply_update(w, b, compute_gradient(*start)))
    for mistake_id, scale in (
        ("mean_over_images", (1 / len(y), 1 / len(y))),
        ("descent", (-1, -1)),
        ("bias_not_updated", (1, 0)),
        ("bias_step_missing", (1, 1 / step)),
    ):
        yield (
            mistake_id,
            run_variant(
                lambda w, b, scale=scale: apply_update(w, b, compute_gradient(w, b), scale)
            ),
        )
    stops: dict[str, _StoppingRule] = {
        "signed_change": (lambda L, tol: L[-1] - L[-2] < tol * abs(L[-2])),
        "absolute_tolerance": (lambda L, tol: abs(L[-1] - L[-2]) < tol),
        "relative_to_new": (lambda L, tol: abs(L[-1] - L[-2]) < tol * abs(L[-1])),
        "change_from_start": (lambda L, tol: abs(L[-1] - L[0]) < tol * abs(L[0])),
        "never_stops": (lambda L, tol: False),
    }
    yield from ((mistake_id, run_variant(stop=stop)) for mistake_id, stop in stops.items())
    yield "too_few_updates", run_variant(extra_updates=-1)
    yield "too_many_updates", run_variant(extra_updates=1)
    yield "starts_from_zero", run_variant(initial_weights=(0 * start[0], 0))

    correct = run_variant()
    curve = correct[_CURVE]
    yield "initial_likelihood_missing", correct | {_CURVE: curve[1:]}
    mistake_id = "likelihood_accumulated"
    if not inputs["tol"]:  # else the wrong totals also decide where it stops
        yield mistake_id, correct | {_CURVE: np.cumsum(curve)}
        yield mistake_id, correct | {_CURVE: np.r_[curve[0], np.cumsum(curve[1:])]}
        yield "likelihood_before_update", correct | {_CURVE: np.r_[curve[0], curve[:-1]]}


ASCEND = ComputedKey(
    lambda **inputs: _name_outputs(*reference.ascend(**inputs)),
    _generate_cases,
    _run_mistakes,
    variations={**logistic.VARIATIONS, "step": lambda inputs: {"step": inputs["step"] / 2}},
    reduce_inputs=changes.iter_reduced_inputs,
)
