"""The functions through which the worker calls a student's code. They verify nothing.

Each receives the answer's `namespace`, and the reference functions that replace failed tasks.
"""

from functools import partial
from typing import Any

from tp_common.exercise.worker.recording import call_reference
from tp_common.exercise.worker.solution_blocker import patch_attributes, raise_solution_access
from tp_ranking.exercise import template
from tp_ranking.output import RankingOutput

Namespace = dict[str, Any]


class _BlockedSRanking(template.SRanking):
    """The package's class without its solutions, so that a student may subclass it."""

    psi = lai = raise_solution_access


SUBSTITUTES = {"SRanking": _BlockedSRanking}


def _serialize_output(output: Any) -> Any:
    """Convert a `RankingOutput`, or a similar class of the student's, to a dict."""
    if isinstance(output, RankingOutput):
        return {"ranking": output.order, "nbPlus": output.nbPlus}
    if hasattr(output, "ranking") and hasattr(output, "nbPlus"):  # the class from the lab's text
        return {"ranking": output.ranking, "nbPlus": output.nbPlus}
    return output


def _raise_not_implemented(*arguments: Any) -> Any:
    """Replace a method that the student has not written."""
    raise NotImplementedError


def _build_model(
    namespace: Namespace, replacements: Namespace, X: Any, truth: RankingOutput
) -> Any:
    """Instantiate the student's class. A missing method fails only its own task."""
    model_class = namespace["SRanking"]
    abstract_names: Any = getattr(model_class, "__abstractmethods__", ())
    if abstract_names:  # methods assigned after the class statement are still listed as abstract
        methods = {name: getattr(model_class, name) for name in abstract_names}
        missing = [n for n in methods if getattr(methods[n], "__isabstractmethod__", False)]
        model_class = type(
            model_class.__name__,
            (model_class,),
            methods | dict.fromkeys(missing, _raise_not_implemented),
        )
    model = model_class(truth, X.shape[1], len(X))
    if "psi" in replacements:
        model.psi = partial(
            _call_reference_psi, replacements["psi"], model.psi, truth.labelsfromranking()
        )
    return model


def _call_reference_psi(reference: Any, student_psi: Any, labels: Any, X: Any, Y: Any) -> Any:
    """Compute psi with the reference function, in place of the student's incorrect one."""
    return call_reference(
        reference, lambda X, labels, ranking: student_psi(X, Y), X, labels, Y.ranking
    )


def function(namespace: Namespace, replacements: Namespace, name: str, **inputs: Any) -> Any:
    """Call the student's step `name`, with `RankingOutput.compute_ap` blocked."""
    with patch_attributes(RankingOutput, {"compute_ap": raise_solution_access}):
        return namespace[name](*inputs.values())


def ground_truth(namespace: Namespace, replacements: Namespace, labels: Any) -> Any:
    """Call the student's `ground_truth`, with `RankingOutput.from_labels` blocked."""
    with patch_attributes(RankingOutput, {"from_labels": raise_solution_access}):
        return _serialize_output(namespace["ground_truth"](labels))


def psi(
    namespace: Namespace,
    replacements: Namespace,
    X: Any,
    truth: Any,
    n_plus: int,
    order: Any,
    again: bool = False,
) -> Any:
    """Call the student's `psi`. With `again`, first call it on other inputs to detect state."""
    model = _build_model(namespace, replacements, X, RankingOutput(truth, n_plus))
    if again:
        model.psi(2 * X, RankingOutput(order[::-1], n_plus))
    return model.psi(X, RankingOutput(order, n_plus))


def lai(
    namespace: Namespace,
    replacements: Namespace,
    X: Any,
    w: Any,
    truth: Any,
    n_plus: int,
    again: bool = False,
    built_for: Any = None,
) -> Any:
    """Call the student's `lai`. `built_for` is the constructor's ground truth, if not `truth`."""
    Y = RankingOutput(truth, n_plus)
    constructor_truth = Y if built_for is None else RankingOutput(built_for, n_plus)
    model = _build_model(namespace, replacements, X, constructor_truth)
    if again:
        model.w = -w
        model.lai(X, Y)
    model.w = w
    result = model.lai(X, Y)
    w[:] = model.w  # reports a reassigned `w` as a modified input
    return _serialize_output(result)
