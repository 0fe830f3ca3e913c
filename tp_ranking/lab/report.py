"""Build the ranking lab's report from its results."""

from dataclasses import asdict
from functools import partial
from typing import Any

from tp_common.edition import get_explanation
from tp_common.i18n import N_, _, format_number
from tp_common.report import CaptionedFigure, Report, Section, Table, plotting
from tp_ranking.edition import EXPLANATIONS
from tp_ranking.lab import figures
from tp_ranking.lab.experiment import RESAMPLE_COUNT, Difference, ExperimentResult
from tp_ranking.lab.figures import MODEL_STYLES

_SOLVER_DESCRIPTIONS = {
    "subgradient": N_("by subgradient descent"),
    "hinge": N_("to a certified optimum"),
    "smooth": N_("on the hinge and then on AP itself, smoothed"),
    "ramp": N_("on the hinge and then on the tighter ramp loss"),
}
_get_explanation = partial(get_explanation, EXPLANATIONS)


def build_report(outcome: ExperimentResult, notices: list[str]) -> Report:
    """Return the whole report."""
    data = outcome.data
    summary = _(
        "Each model learns from {train} images of {data} to put one class first, then ranks {test} "
        "test images. The lab baseline is one sigmoid unit trained on the {backend} backend. The "
        "structured ranker is an SVM for Average Precision (AP), trained {how}. The tuned logistic "
        "regression is run to convergence, and regularised by cross-validation on the training "
        "images.",
        train=format_number(len(data.y_train)),
        data=data.name,
        test=format_number(len(data.y_test)),
        backend=outcome.settings.backend,
        how=_(_SOLVER_DESCRIPTIONS[outcome.settings.solver]),
    )
    with plotting.use_style():
        sections = [
            build(outcome)
            for build in (
                _build_comparison_section,
                _build_curves_section,
                _build_training_section,
                _build_weights_section,
                _build_top_ranked_section,
            )
        ]
    title = _("Ranking by Average Precision: {}").format(figures.describe_experiment(outcome))
    return Report(title, summary, notices, sections, _build_results(outcome))


def _build_results(outcome: ExperimentResult) -> dict[str, Any]:
    """Return the lab's part of results.json."""
    first = outcome.queries[0].models
    return {
        "data": outcome.data.summarize(),
        "backend": outcome.settings.backend,
        "models": {
            m: {n: outcome.compute_mean(m, n) for n in first[m].metrics} for m in outcome.models
        },
        "differences": [asdict(difference) for difference in outcome.differences],
        "classes": {
            str(query.label): {name: model.metrics for name, model in query.models.items()}
            for query in outcome.queries
        },
    }


def _build_comparison_section(outcome: ExperimentResult) -> Section:
    """Return the tables of AP and accuracy, and of the differences between models."""
    has_several_queries = len(outcome.queries) > 1
    columns = ["train_ap", "test_ap", "train_accuracy", "test_accuracy"]
    rows = [
        [
            MODEL_STYLES[name].name,
            *(
                f"{outcome.compute_mean(name, column):.4f}" if column in result.metrics else "-"
                for column in columns
            ),
        ]
        for name, result in outcome.queries[0].models.items()
    ]
    tables = [
        Table(
            (_("Mean AP: {}") if has_several_queries else "{}").format(
                figures.describe_experiment(outcome)
            ),
            [_("Model"), _("Train AP"), _("Test AP"), _("Train acc."), _("Test acc.")],
            rows,
        ),
        Table(
            _("Differences in test AP, by paired bootstrap"),
            [_("Models"), _("Difference"), _("95% interval"), _("Verdict")],
            [_format_difference(difference) for difference in outcome.differences],
        ),
    ]
    captioned_figures = []
    if has_several_queries:
        by_class = [
            [
                str(query.label),
                *(f"{result.metrics['test_ap']:.4f}" for result in query.models.values()),
            ]
            for query in outcome.queries
        ]
        names = [MODEL_STYLES[name].name for name in outcome.models]
        tables.insert(0, Table(_("Test AP of each query"), [_("Class"), *names], by_class))
        caption = _("Each model's test AP, class by class.")
        captioned_figures.append(
            CaptionedFigure("ap_by_class", caption, figures.draw_ap_by_class(outcome))
        )
    positive_fraction = sum(query.test_relevant.mean() for query in outcome.queries) / len(
        outcome.queries
    )
    text = _(
        "Calling every image irrelevant already gives an accuracy of {accuracy:.3f}, but an AP of "
        "{share:.3f}. A ranker has no threshold, hence no accuracy. Each interval comes from "
        "{count} bootstrap resamples of the test set, the same for both models; one that holds 0 "
        "is a tie. It leaves out the variance due to the training set and the seed.",
        accuracy=1 - positive_fraction,
        share=positive_fraction,
        count=format_number(RESAMPLE_COUNT),
    )
    return Section(_("Comparison"), text, tables, captioned_figures)


def _format_difference(difference: Difference) -> list[str]:
    """Return the table row of a difference. It is a tie if its interval contains 0."""
    verdict = _("better") if difference.low > 0 else _("worse") if difference.high < 0 else _("tie")
    models = _("{} vs {}").format(
        MODEL_STYLES[difference.model].name, MODEL_STYLES[difference.other].name
    )
    return [
        models,
        f"{difference.value:+.4f}",
        _("{:+.4f} to {:+.4f}").format(difference.low, difference.high),
        verdict,
    ]


def _build_curves_section(outcome: ExperimentResult) -> Section:
    """Return the section with the precision-recall and ROC curves."""
    text = _get_explanation("curves")
    captioned_figures = [
        CaptionedFigure(
            "pr_train",
            _("Precision at each recall on the images that the models learnt from."),
            figures.draw_precision_recall(outcome, "train"),
        ),
        CaptionedFigure(
            "pr_test",
            _("The same on unseen images; the drop from the training curves is overfitting."),
            figures.draw_precision_recall(outcome, "test"),
        ),
        CaptionedFigure(
            "roc_test", _("The same test rankings as ROC curves."), figures.draw_roc(outcome)
        ),
    ]
    return Section(_("Precision-recall and ROC"), text, figures=captioned_figures)


def _build_training_section(outcome: ExperimentResult) -> Section:
    """Return the section with the training curves."""
    text = _(
        "AP cannot be differentiated, so the ranker lowers the structured hinge, which is never "
        "below 1 − AP. An epoch is one step for the ranker, and one step per 100 images for the "
        "baseline."
    )
    if outcome.settings.solver in ("smooth", "ramp"):
        text += " " + _("The curves show the hinge, whose solution warm-starts the final loss.")
    captioned_figures = [
        CaptionedFigure(
            "training_ap", _("Training AP, epoch by epoch."), figures.draw_training_ap(outcome)
        )
    ]
    if outcome.queries[0].models["structured"].curves:
        caption = _("The quantity that the ranker minimises.")
        captioned_figures.insert(
            0, CaptionedFigure("objective", caption, figures.draw_objective(outcome))
        )
    if "subgradient" in outcome.models:
        caption = _(
            "How far each method can still be from the optimum of the same hinge objective; "
            "an iteration of either reads the data twice."
        )
        captioned_figures.insert(
            1, CaptionedFigure("convergence", caption, figures.draw_convergence(outcome))
        )
    return Section(_("Training"), text, figures=captioned_figures)


def _build_weights_section(outcome: ExperimentResult) -> Section:
    """Return the section that shows each linear model's weights."""
    captioned_figures = [
        CaptionedFigure(
            f"weights_{name}",
            _("{}: ink on red pixels raises an image, ink on blue ones lowers it.").format(
                MODEL_STYLES[name].name
            ),
            figures.draw_weights(outcome, name),
        )
        for name, model in outcome.queries[0].models.items()
        if model.weights is not None
    ]
    text = _("A linear model has one weight per pixel, so it can be seen as an image.")
    return Section(_("Weights"), text, figures=captioned_figures)


def _build_top_ranked_section(outcome: ExperimentResult) -> Section:
    """Return the section that shows the top-ranked test images."""
    captioned_figures = [
        CaptionedFigure(
            f"top_{name}",
            _("{}: the test images ranked first, in reading order, errors framed.").format(
                MODEL_STYLES[name].name
            ),
            figures.draw_top_ranked(outcome, name),
        )
        for name in outcome.models
    ]
    caption = _("The irrelevant images that the structured ranker ranks highest, with their ranks.")
    captioned_figures.append(
        CaptionedFigure("first_errors", caption, figures.draw_first_errors(outcome))
    )
    text = _("These are the images that a user would see first.") + " " + _get_explanation("firsts")
    return Section(_("The top of the list"), text, figures=captioned_figures)
