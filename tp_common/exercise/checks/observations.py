"""Describe how incorrect outputs relate to the expected ones, with no list of known mistakes."""

from collections.abc import Callable, Iterator

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import CaseResult
from tp_common.exercise.judging import find_mismatches, is_close
from tp_common.i18n import N_, _

_TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    N_("{part} is the square of the expected value."): np.square,
    N_("{part} is the square root of the expected value."): np.sqrt,
    N_("{part} is the exponential of the expected value."): np.exp,
    N_("{part} is the absolute value of the expected one."): np.abs,
    N_("{part} is the expected value without its decimals."): np.trunc,
    N_("{part} is the expected value, rounded down."): np.floor,
    N_("{part} is the expected value, rounded to an integer."): np.round,
    N_("{part} is the expected value, rounded to two decimals."): lambda x: np.round(x, 2),
    N_("{part} is the expected value, rounded to three decimals."): lambda x: np.round(x, 3),
    N_("{part} is the expected result, transposed."): np.transpose,
    N_("{part} is the expected result, in reverse order."): lambda x: x[::-1] if x.ndim else x,
    N_("{part} is the sum of all the expected entries."): np.sum,
}


def describe_outputs(results: list[CaseResult]) -> Iterator[str]:
    """Yield which outputs are correct, and how the one that is displayed differs."""
    names = list(results[0].case.expected)
    correct_names = [
        name for name in names if all(result.is_output_correct(name) for result in results)
    ]
    if correct_names:
        yield _("Correct in every case: {parts}.", parts=", ".join(map(_, correct_names)))
    if name := next((name for name in names if not results[-1].is_output_correct(name)), None):
        yield from _describe_output(name, results)


@np.errstate(all="ignore")
def _describe_output(name: str, results: list[CaseResult]) -> list[str]:
    """Return the first statement that is true of the output `name` in all `results`, if any."""
    comparison = _OutputComparison(name, results)
    probes = [comparison.describe_transform, comparison.describe_shape]
    if all(actual.shape == expected.shape for actual, expected in comparison.pairs):
        probes = [
            comparison.describe_non_finite,
            comparison.describe_constant,
            comparison.describe_factor,
            comparison.describe_offset,
            comparison.describe_transform,
            comparison.describe_wrong_entries,
        ]
    sentence = next(filter(None, (probe() for probe in probes)), "")
    return [sentence] if sentence else []


class _OutputComparison:
    """One output's actual and expected values. Each method returns a true sentence, or ``""``."""

    def __init__(self, name: str, results: list[CaseResult]) -> None:
        self._name, self._results = _(name), results
        self.pairs = [(result.actual[name], result.case.expected[name]) for result in results]
        self._atol = results[0].case.atol
        self._incorrect_pairs = [pair for pair in self.pairs if not is_close(*pair, self._atol)]

    def _format_sentence(self, message: str, **values: object) -> str:
        """Translate `message`, with this output's name as ``{part}``."""
        return _(message, part=self._name, **values)

    def _matches_transform(self, transform: Callable[[Array], Array]) -> bool:
        """Return whether every actual value equals `transform` of the expected one."""
        return all(
            is_close(actual, transform(expected), self._atol) for actual, expected in self.pairs
        )

    def describe_transform(self) -> str:
        """Detect a common function of the expected value, such as its square."""
        return self._format_sentence(
            next((text for text, f in _TRANSFORMS.items() if self._matches_transform(f)), "")
        )

    def describe_shape(self) -> str:
        """Express an incorrect shape in terms of the input sizes."""
        if len({actual.ndim for actual, _expected in self.pairs}) > 1:
            return ""
        if not self.pairs[0][0].ndim:
            return self._format_sentence(N_("{part} is a single number."))
        axes = [
            self._name_axis_length(sizes)
            for sizes in zip(*(p[0].shape for p in self.pairs), strict=True)
        ]
        return (
            self._format_sentence(N_("{part} always has the shape ({axes})."), axes=", ".join(axes))
            if all(axes)
            else ""
        )

    def _name_axis_length(self, lengths: tuple[int, ...]) -> str:
        """Return the constant or the input size that equals `lengths` in every case."""
        if len(set(lengths)) == 1 < len(lengths):
            return str(lengths[0])
        for name in self._results[0].sizes:
            differences = {
                n - result.sizes[name] for n, result in zip(lengths, self._results, strict=True)
            }
            if differences in ({0}, {1}, {-1}):
                return _(name) + {0: "", 1: " + 1", -1: " - 1"}[int(differences.pop())]
        return ""

    def describe_non_finite(self) -> str:
        """Detect errors that are all NaN or infinite."""
        is_not_finite = [
            ~np.isfinite(actual)[find_mismatches(actual, expected, self._atol)]
            for actual, expected in self._incorrect_pairs
        ]
        if all(flags.all() for flags in is_not_finite):
            return self._format_sentence(N_("Wherever {part} is wrong, it is NaN or infinite."))
        return ""

    def describe_constant(self) -> str:
        """Detect an output that always has the same value."""
        values = np.concatenate([np.ravel(actual) for actual, _expected in self.pairs])
        if len(values) > 2 and np.ptp(values) == 0:
            return self._format_sentence(N_("{part} is always {value:.6g}."), value=values[0])
        return ""

    def describe_factor(self) -> str:
        """Detect an output that is proportional to the expected one."""
        factors = np.array(
            [
                np.vdot(actual, expected) / np.vdot(expected, expected)
                for actual, expected in self.pairs
            ]
        )
        usable = np.array(
            [np.abs(expected).max(initial=0) > 100 * self._atol for _actual, expected in self.pairs]
        )
        scaled = zip(self.pairs, np.where(usable, factors, 1), usable, strict=True)
        if not usable.any() or not all(
            is_close(g, f * r, self._atol) for (g, r), f, u in scaled if u
        ):
            return ""
        if (
            is_close(factors[usable], np.full(usable.sum(), factors[usable][-1]))
            and usable.sum() > 1
        ):
            message = N_("{part} is {factor:.4g} times the expected value, in every case.")
            return self._format_sentence(message, factor=factors[usable][-1])
        if formula := self._express_in_sizes(factors, usable):
            return self._format_sentence(
                N_("{part} is the expected value times {factor}."), factor=formula
            )
        return ""

    def _express_in_sizes(self, values: Array, usable: Array) -> str:
        """Express `values` as a constant times an input size, or a product or ratio of two."""
        sizes = {
            _(n): np.array([result.sizes[n] for result in self._results])
            for n in self._results[0].sizes
        }
        formulas = sizes | {f"1 / ({name})": 1 / size for name, size in sizes.items()}
        formulas |= {f"({a}) / ({b})": sizes[a] / sizes[b] for a in sizes for b in sizes if a != b}
        formulas |= {f"{a} × {b}": sizes[a] * sizes[b] for a in sizes for b in sizes if a <= b}
        for name, size in formulas.items():
            ratios = (values / size)[usable & (size != 0)]
            varies = len(set(size[usable].tolist())) > 2
            if varies and np.isfinite(ratios).all() and np.allclose(ratios, ratios[-1], 2e-3, 0):
                return name if is_close(ratios[-1], 1) else f"{ratios[-1]:.4g} × {name}"
        return ""

    def describe_offset(self) -> str:
        """Detect an output that differs from the expected one by an additive constant."""
        offsets = np.array([np.mean(actual - expected) for actual, expected in self.pairs])
        shifted = zip(self.pairs, offsets, strict=True)
        if not all(
            is_close(actual, expected + offset, self._atol)
            for (actual, expected), offset in shifted
        ):
            return ""
        if len(offsets) > 1 and np.allclose(offsets, offsets[0], 1e-3, 0):
            message = N_("{part} is off by {offset:+.4g}, in every case.")
            return self._format_sentence(message, offset=offsets[0])
        if formula := self._express_in_sizes(offsets, np.ones(len(offsets), bool)):
            return self._format_sentence(
                N_("{part} is the expected value plus {offset}."), offset=formula
            )
        return ""

    def describe_wrong_entries(self) -> str:
        """Detect an output that is wrong only where one particular value is expected."""
        masks = [find_mismatches(*pair, self._atol) for pair in self.pairs]
        expected = np.concatenate(
            [pair[1][mask] for pair, mask in zip(self.pairs, masks, strict=True)]
        )
        if len(expected) > 1 and np.ptp(expected) == 0 and not masks[-1].all():
            message = N_("{part} is wrong only where it should be {expected:.6g}.")
            return self._format_sentence(message, expected=expected[0])
        return ""
