"""Build the USPS lab's report from its results."""

from dataclasses import asdict
from functools import partial
from typing import Any

from tp_common.edition import get_explanation
from tp_common.i18n import N_, _, format_number
from tp_common.report import CaptionedFigure, Report, Section, Table, plotting
from tp_tme8.edition import EXPLANATIONS
from tp_tme8.lab import figures
from tp_tme8.lab.experiment import STOP_MAX_ITER, STOP_TOL
from tp_tme8.lab.figures import MODEL_STYLES
from tp_tme8.lab.results import ExperimentResult, LearningCurves

_ORIGINAL_LAB_ACCURACIES = (0.826498, 0.782760)
_REJECTION_RULE_NAMES = {
    "none": N_("Reject nothing"),
    "top_0.5": N_("No probability above 0.5"),
    "gap_5": N_("Smallest 5% of top-two gaps"),
    "gap_10": N_("Smallest 10% of top-two gaps"),
    "gap_20": N_("Smallest 20% of top-two gaps"),
}
_get_explanation = partial(get_explanation, EXPLANATIONS)


def list_warnings(outcome: ExperimentResult) -> list[str]:
    """Return warnings on divergence, on unseen test labels and on a missing model."""
    messages, class_count = [], len(outcome.means)
    if outcome.logistic.diverges or outcome.by_step[float(f"{outcome.step:.6g}")].diverges:
        text = _("The ascent diverges at step {:g}: the likelihood does not settle. Lower --step.")
        messages.append(text.format(outcome.step))
    if unseen := outcome.labels[class_count:]:
        text = _("Test labels absent from training: {}. Their {} images count as errors.")
        messages.append(
            text.format(", ".join(map(str, unseen[:10])), (outcome.y_test >= class_count).sum())
        )
    if outcome.learning and "gaussian_full" not in outcome.scores:
        messages.append(
            _("There is no full-covariance Gaussian: it needs two classes whose images vary.")
        )
    return messages


def build_report(outcome: ExperimentResult, backend: str, notices: list[str]) -> Report:
    """Return the whole report."""
    data = outcome.data
    summary = _(
        "A generative model learns what each class looks like; a discriminative one learns only "
        "what tells the classes apart. Both learn from {train} images of {data}, on the {backend} "
        "backend, and are tested on {test} others.",
        train=format_number(len(data.y_train)),
        data=data.name,
        backend=backend,
        test=format_number(len(data.y_test)),
    )
    section_builders = (
        _build_accuracy_section,
        _build_step_section,
        _build_confusion_section,
        _build_generation_section,
        _build_weights_section,
        _build_stopping_section,
        _build_rejection_section,
    )
    with plotting.use_style():
        sections = [build(outcome) for build in section_builders]
        if outcome.learning:
            sections.append(_build_learning_curve_section(outcome, outcome.learning))
    title = _("Generative against discriminative classifiers: {}").format(data.name)
    return Report(title, summary, notices, sections, _build_results(outcome, backend))


def _build_results(outcome: ExperimentResult, backend: str) -> dict[str, Any]:
    """Return the lab's part of results.json."""
    return {
        "data": outcome.data.summarize(),
        "backend": backend,
        "models": {
            name: {
                "train_accuracy": score.train_accuracy,
                "test_accuracy": score.test_accuracy,
                **score.settings,
            }
            for name, score in outcome.scores.items()
        },
        "likelihoods": {f"{step:g}": run.curves[0] for step, run in outcome.by_step.items()},
        "pair": {"test_accuracy": outcome.pair_accuracy},
        "stopping": {
            "updates": _count_updates(outcome),
            "test_accuracy": outcome.stopping_accuracy,
        },
        "rejection": {name: asdict(case) for name, case in outcome.rejection_cases.items()},
        "learning_curves": asdict(outcome.learning) if outcome.learning else None,
    }


def _count_updates(outcome: ExperimentResult) -> list[int]:
    """Return the number of updates that each class made before it stopped."""
    return [len(curve) - 1 for curve in outcome.stopped.curves]


def _format_accuracy(value: float | None) -> str:
    """Format an accuracy with four decimals, or as "-" if there is none."""
    return "-" if value is None else f"{value:.4f}"


def _build_accuracy_section(outcome: ExperimentResult) -> Section:
    """Return the section that compares the models' accuracies."""
    rows = [
        [
            MODEL_STYLES[name].name
            + "".join(f" ({key} {value:g})" for key, value in score.settings.items()),
            f"{score.train_accuracy:.6f}",
            f"{score.test_accuracy:.6f}",
        ]
        for name, score in outcome.scores.items()
    ]
    text = _(
        "The lab's models are a Gaussian per pixel, and a logistic regression after {count} "
        "updates of step {step:g}.",
        count=outcome.max_iter,
        step=outcome.step,
    )
    if outcome.learning:
        text += " " + _describe_tuned_models(outcome)
    if zeros := outcome.zero_variances:
        rows.insert(
            2,
            [_("Gaussian, as the lab prints it"), *(f"{v:.6f}" for v in _ORIGINAL_LAB_ACCURACIES)],
        )
        text += " " + _(
            "The lab prints other figures for its Gaussian because its file holds float16. There "
            "{float16} variances round to zero and are replaced by 1, against {float64} in "
            "float64, and the sums keep three digits. The float16 row repeats that arithmetic.",
            **zeros,
        )
    headers = [_("Model"), _("Training"), _("Test")]
    table = Table(_("Accuracy on {}").format(outcome.data.name), headers, rows)
    caption = _("Test and training accuracy of each model; a long line means overfitting.")
    return Section(
        _("Accuracy"),
        text,
        [table],
        [CaptionedFigure("accuracy", caption, figures.draw_accuracies(outcome))],
    )


def _describe_tuned_models(outcome: ExperimentResult) -> str:
    """Return the sentences that introduce the two models beyond the lab."""
    from tp_tme8.lab.tuned_models import COMPONENT_COUNT, MAX_FULL_PIXELS

    text = _(
        "Each has a stronger variant, tuned on a held-out quarter of the training images: a "
        "Gaussian with a full covariance matrix, and a logistic regression that is "
        "regularised and run to convergence."
    )
    if outcome.data.x_train.shape[1] > MAX_FULL_PIXELS:
        text += " " + _("The full covariance is that of up to {} principal components.").format(
            COMPONENT_COUNT
        )
    return text


def _build_step_section(outcome: ExperimentResult) -> Section:
    """Return the section with the likelihood curve at each step size."""
    final_likelihoods = {
        step: run.curves[0][-1] for step, run in outcome.by_step.items() if not run.diverges
    }
    captioned_figures = []
    for name, step in zip(("large", "small", "chosen"), outcome.by_step, strict=True):
        category = "too large"
        if step in final_likelihoods:
            category = (
                "right"
                if final_likelihoods[step] == max(final_likelihoods.values())
                else "too small"
            )
        caption = _get_explanation(category) or _("The likelihood, update by update.")
        captioned_figures.append(
            CaptionedFigure(
                f"likelihood_{name}_step", caption, figures.draw_likelihood(outcome, step)
            )
        )
    return Section(_("Choosing the step"), _get_explanation("steps"), figures=captioned_figures)


def _build_confusion_section(outcome: ExperimentResult) -> Section:
    """Return the section with the confusion matrices."""
    caption = _("{}: test images counted by true and predicted class.")
    captioned_figures = [
        CaptionedFigure(
            f"confusion_{name}",
            caption.format(MODEL_STYLES[name].name),
            figures.draw_confusion_matrix(outcome, name),
        )
        for name in ("gaussian", "logistic", "gaussian_full")
        if name in outcome.scores
    ]
    return Section(
        _("Confusions"), _("Every count off the diagonal is an error."), figures=captioned_figures
    )


def _build_generation_section(outcome: ExperimentResult) -> Section:
    """Return the section with the class means and sampled images."""
    text = _("A generative model can draw new images.") + " " + _get_explanation("generation")
    samples_caption = _(
        "Images drawn from each class's Gaussians, clipped to the range of the pixels."
    )
    captioned_figures = [
        CaptionedFigure(
            "class_means", _("The mean image of each class."), figures.draw_class_means(outcome)
        ),
        CaptionedFigure("generated", samples_caption, figures.draw_samples(outcome)),
    ]
    return Section(_("What the Gaussian model learns"), text, figures=captioned_figures)


def _build_weights_section(outcome: ExperimentResult) -> Section:
    """Return the section with the logistic weights."""
    pair = [outcome.labels[k] for k in outcome.pair]
    pair_text = _("Trained on {} and {} alone, the model has a test accuracy of {}.")
    text = (
        _get_explanation("weights")
        + " "
        + pair_text.format(*pair, _format_accuracy(outcome.pair_accuracy))
    )
    class_caption = _("Ink on red pixels raises the class's logit, and ink on blue ones lowers it.")
    pair_caption = _("Ink on red pixels favours {}, and ink on blue ones favours {}.").format(*pair)
    captioned_figures = [
        CaptionedFigure("weights", class_caption, figures.draw_class_weights(outcome)),
        CaptionedFigure("weights_pair", pair_caption, figures.draw_pair_weights(outcome)),
    ]
    return Section(_("What the logistic model learns"), text, figures=captioned_figures)


def _build_stopping_section(outcome: ExperimentResult) -> Section:
    """Return the section that compares stopping rules."""
    updates, curves = _count_updates(outcome), outcome.stopped.curves
    text = _(
        "A class stops when its likelihood moves less than {tol:.1%}, up or down, or after {most} "
        "updates. The first update lowers the likelihood of {drops} of the {classes} classes: a "
        "test on the signed change would stop those at once.",
        tol=STOP_TOL,
        most=format_number(STOP_MAX_ITER),
        drops=sum(len(curve) > 1 and curve[1] < curve[0] for curve in curves),
        classes=len(curves),
    )
    accuracy, span = outcome.stopping_accuracy, _("{} to {}").format(min(updates), max(updates))
    rows = [
        [_("After the first update"), "1", _format_accuracy(accuracy["one_update"])],
        [
            _("Fixed count"),
            str(outcome.max_iter),
            _format_accuracy(outcome.scores["logistic"].test_accuracy),
        ],
        [_("Small absolute change"), span, _format_accuracy(accuracy["criterion"])],
    ]
    headers = [_("Rule"), _("Updates"), _("Test accuracy")]
    table = Table(_("Stopping on {}").format(outcome.data.name), headers, rows)
    caption = _("Each class's likelihood, on a logarithmic axis that shows the first updates.")
    return Section(
        _("When to stop"),
        text,
        [table],
        [CaptionedFigure("stopping", caption, figures.draw_stopping(outcome))],
    )


def _build_rejection_section(outcome: ExperimentResult) -> Section:
    """Return the section that compares rejection rules."""
    text = _("The logistic model can decline a test image that looks like no class, or like two.")
    rows = [
        [
            _(_REJECTION_RULE_NAMES[name]),
            format_number(case.rejected),
            _format_accuracy(case.accuracy),
        ]
        for name, case in outcome.rejection_cases.items()
    ]
    headers = [_("Rule"), _("Images rejected"), _("Accuracy on the others")]
    table = Table(_("Rejection on {}").format(outcome.data.name), headers, rows)
    caption = _("Accuracy on the images that are kept, as each rule rejects more.")
    captioned_figure = CaptionedFigure("rejection", caption, figures.draw_rejection(outcome))
    return Section(
        _("Rejection"), f"{text} {_get_explanation('rejection')}", [table], [captioned_figure]
    )


def _build_learning_curve_section(outcome: ExperimentResult, curves: LearningCurves) -> Section:
    """Return the section on accuracy against the training-set size."""
    from tp_tme8.lab.learning_curves import REPEAT_COUNT, SMOOTHING

    def describe_best_model(index: int) -> str:
        best = max(curves.accuracies, key=lambda name: curves.accuracies[name][index])
        return _('with {} images the best is "{}"').format(
            format_number(curves.sizes[index]), MODEL_STYLES[best].name
        )

    text = _get_explanation("sizes").format(
        first=describe_best_model(0), last=describe_best_model(-1), share=SMOOTHING
    )
    caption = _("Test accuracy as training data grows; small sizes average {} draws.").format(
        REPEAT_COUNT
    )
    captioned_figure = CaptionedFigure(
        "learning_curves", caption, figures.draw_learning_curves(outcome, curves)
    )
    return Section(_("How much data each needs"), text, figures=[captioned_figure])
