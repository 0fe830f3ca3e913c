"""The check of `generate`, which tests the statistics of its random samples.

Each tolerance exceeds six standard errors, so a correct answer does not fail by chance.
"""

import math
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, Inputs, Outputs
from tp_common.exercise.checks.snippets import format_function_call
from tp_common.exercise.judging import is_close, numbers
from tp_common.exercise.spec import Call, Wrong
from tp_common.i18n import N_, _

_MIN_SAMPLE_COUNT = 1000  # for the tolerances below
_INNER_PIXELS = slice(1, 3)  # the pixels of a small case that lie far from both ends of the range
_MEAN_TOLERANCE, _STD_TOLERANCE, _CORRELATION_TOLERANCE = 0.15, 0.1, 0.12  # in standard deviations
_TAIL_FRACTION_RANGE = (0.02, 0.075)  # of normal noise, 4.6% lies beyond two standard deviations
_FRACTION_TOLERANCE = 0.027


def format_inputs(inputs: Inputs) -> dict[str, Any]:
    """Return the inputs without the seed."""
    return {name: value for name, value in inputs.items() if name != "seed"}


def format_call(inputs: Inputs) -> str:
    """Return source that calls `generate` with the case's random generator."""
    rng = f"np.random.default_rng({inputs['seed']})"
    return format_function_call("generate", format_inputs(inputs), rng)


def call_generate(call: Call, inputs: Inputs) -> Outputs:
    """Call the answer. For a few images, also call it with another generator."""
    images = numbers(call("generate", **inputs), _("The result"))
    if inputs["count"] >= _MIN_SAMPLE_COUNT or inputs["count"] == 1:
        return {"images": images}
    other = call("generate", **inputs | {"seed": inputs["seed"] + 1})
    return {"images": images, "with another rng": numbers(other, _("The result"))}


def _build_error(statistic: str, expected: Any, actual: Any, mistake_id: str = "") -> Wrong:
    """Return the `Wrong` for a statistic that differs from its expected value."""
    evidence = {_("expected"): np.round(expected, 3), _("actual"): np.round(actual, 3)}
    mistake_ids = (mistake_id,) if mistake_id else ()
    return Wrong(_("{label} is wrong.", label=_(statistic)), evidence, mistake_ids=mistake_ids)


def verify_samples(case: Case, outputs: Outputs) -> None:
    """Raise `Wrong` unless the images have the expected shape and distribution."""
    images, X = outputs["images"], case.inputs["X"]
    if images.shape != (shape := (case.inputs["count"], X.shape[1])):
        reason = _("{} has shape {} instead of {}.").format(_("The result"), images.shape, shape)
        raise Wrong(reason, hint=_("Return one row for each of the `count` images."))
    if not np.isfinite(images).all():
        raise Wrong(_("The result holds NaN or infinity."))
    if len(images) >= _MIN_SAMPLE_COUNT:
        _verify_noise(images, case.expected)
        _verify_clipping(images, case)
    elif case.has_real_images:
        _verify_real_images(images, case)
    other = outputs.get("with another rng")
    if other is not None and np.ptp(images, axis=0).any() and is_close(other, images):
        hint = _("Draw from the `rng` that is given. Do not make or seed another.")
        raise Wrong(_("Another rng gives the same images."), hint=hint)


def _verify_noise(images: Array, expected: Outputs) -> None:
    """Raise `Wrong` unless the noise is independent, standard normal and 0 on a constant pixel."""
    means, expected_stds = expected["means"], expected["spreads"]
    mean, std = images.mean(axis=0), images.std(axis=0)
    noise = (images[:, _INNER_PIXELS] - means[_INNER_PIXELS]) / expected_stds[_INNER_PIXELS]
    if (np.abs(noise.mean(axis=0)) > _MEAN_TOLERANCE).any():
        mistake_id = _identify_mean_mistake(noise, mean[_INNER_PIXELS], expected)
        raise _build_error(
            N_("The mean of pixels 1 and 2"), means[_INNER_PIXELS], mean[_INNER_PIXELS], mistake_id
        )
    if (np.abs(noise.std(axis=0) - 1) > _STD_TOLERANCE).any():
        mistake_id = _identify_std_mistake(noise, expected_stds[_INNER_PIXELS])
        raise _build_error(
            N_("The standard deviation of pixels 1 and 2"),
            expected_stds[_INNER_PIXELS],
            std[_INNER_PIXELS],
            mistake_id,
        )
    if abs(correlation := np.corrcoef(noise.T)[0, 1]) > _CORRELATION_TOLERANCE:
        mistake_id = "shared_noise"
        raise _build_error(
            N_("The correlation of pixels 1 and 2"),
            0,
            correlation,
            mistake_id * bool(correlation > 0.9),
        )
    if not is_close(images[:, 0], np.full(len(images), means[0])):
        mistake_id = "constant_pixel_varies"
        if std[0] > 0.5:
            mistake_id = "substitute_variance"
        raise _build_error(N_("The standard deviation of pixel 0"), 0, std[0], mistake_id)
    tail_fraction = np.mean(np.abs(noise) > 2)
    if not _TAIL_FRACTION_RANGE[0] < tail_fraction < _TAIL_FRACTION_RANGE[1]:
        mistake_id = "noise_not_normal"
        raise _build_error(
            N_("The fraction of pixels beyond two deviations"), 0.046, tail_fraction, mistake_id
        )


def _identify_mean_mistake(noise: Array, mean: Array, expected: Outputs) -> str:
    """Return the id of a mistake that explains an incorrect mean, or ``""``."""
    if noise.min() >= -1e-6 and noise.max() <= 1 + 1e-6 and noise.std() > 0.2:
        return "uniform_noise"
    if noise.min() >= -1e-6 and noise.std() > 0.2:
        return "nonnegative_noise"
    if np.allclose(mean, expected["others"][_INNER_PIXELS], atol=0.05):
        return "other_class_means"
    if np.allclose(mean, (expected["others"] + expected["means"])[_INNER_PIXELS] / 2, atol=0.05):
        return "overall_means"
    if np.abs(mean).max() < 0.1:
        return "zero_means"
    return ""


def _identify_std_mistake(noise: Array, expected_stds: Array) -> str:
    """Return the id of a mistake that explains an incorrect standard deviation, or ``""``."""
    scale = noise.std(axis=0)
    mistaken_scales: dict[str, Any] = {
        "identical_images": 0,
        "variance_as_deviation": expected_stds,
        "noise_ddof": 2**0.5,
        "double_square_root": expected_stds**-0.5,
    }
    for mistake_id, mistaken_scale in mistaken_scales.items():
        if np.allclose(scale, mistaken_scale, rtol=0.07, atol=1e-6):
            return mistake_id
    is_clipped = (noise == noise.min(axis=0)) | (noise == noise.max(axis=0))
    if scale.all() and is_clipped.mean(axis=0).max() > _FRACTION_TOLERANCE:
        return "clipped_too_tightly"
    return "noise_too_wide" if (scale > 1).all() else "noise_too_narrow" * bool((scale < 1).all())


def _verify_clipping(images: Array, case: Case) -> None:
    """Raise `Wrong` unless the last pixel, whose mean is near a bound, is clipped to that bound."""
    low, high = case.inputs["X"].min(), case.inputs["X"].max()
    mean, std = case.expected["means"][-1], case.expected["spreads"][-1]
    bound = low if mean - low < high - mean else high
    last = images[:, -1]
    extreme = last.min() if bound == low else last.max()
    if not low - 1e-6 <= extreme <= high + 1e-6:
        mistake_id = "not_clipped"
        raise _build_error(N_("The furthest value of pixel 3"), bound, extreme, mistake_id)
    expected_fraction = math.erfc(abs(mean - bound) / std / 2**0.5) / 2
    fraction = np.mean(np.abs(last - bound) < 1e-6)
    if abs(fraction - expected_fraction) > _FRACTION_TOLERANCE:
        mistake_id = "reflected_pixels"
        if np.mean(last == extreme) > _FRACTION_TOLERANCE:
            mistake_id = "clipped_too_tightly"
        raise _build_error(
            N_("The fraction of pixel 3 that lies on the end of the range"),
            expected_fraction,
            fraction,
            mistake_id,
        )


def _verify_real_images(images: Array, case: Case) -> None:
    """Verify each pixel's median and upper quantile, which clipping does not affect."""
    means, expected_stds = case.expected["means"], case.expected["spreads"]
    medians = np.median(images, axis=0)
    mismatches = np.flatnonzero(np.abs(medians - means) > 0.45 * expected_stds + 1e-6)
    if mismatches.size:
        raise _build_error(
            N_("The median of a pixel"), means[mismatches[0]], medians[mismatches[0]]
        )
    inside = means + expected_stds < case.inputs["X"].max()
    above = np.quantile(images, 0.841, axis=0) - means  # one standard deviation up
    mismatches = np.flatnonzero(
        inside & (np.abs(above - expected_stds) > 0.55 * expected_stds + 1e-6)
    )
    if mismatches.size:
        raise _build_error(
            N_("The standard deviation of a pixel"),
            expected_stds[mismatches[0]],
            above[mismatches[0]],
        )
