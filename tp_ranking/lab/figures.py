"""The figures of the ranking lab. With several queries, curves are their means."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tp_common.arrays import Array
from tp_common.i18n import N_, _, format_number
from tp_common.report import plotting
from tp_common.report.plotting import ModelStyle
from tp_ranking.lab.experiment import ExperimentResult

MODEL_STYLES = {
    "baseline": ModelStyle(N_("Lab baseline"), plotting.ORANGE, "--"),
    "structured": ModelStyle(N_("Structured ranker"), plotting.BLUE),
    "subgradient": ModelStyle(N_("Subgradient ranker"), plotting.SKY, "-."),
    "logistic": ModelStyle(N_("Tuned logistic"), plotting.GREEN, ":"),
    "cnn_ap": ModelStyle(N_("CNN, AP loss"), plotting.PURPLE),
    "cnn_entropy": ModelStyle(N_("CNN, cross-entropy"), plotting.BLACK, "--"),
}
_RECALLS = np.linspace(0, 1, 1001)


def describe_experiment(outcome: ExperimentResult) -> str:
    """Return the dataset, the queries and the training size, as a subtitle."""
    queries = outcome.queries
    query_description = (
        _("class {}").format(queries[0].label)
        if len(queries) == 1
        else _("{} classes").format(len(queries))
    )
    size = _("{} training images").format(format_number(len(outcome.data.y_train)))
    return f"{outcome.data.name}, {query_description}, {size}"


def compute_mean_curves(outcome: ExperimentResult, model: str, split: str) -> tuple[Array, Array]:
    """Return the precision and the false positive rate at `_RECALLS`, averaged over the queries.

    Importing `sklearn.metrics` for this would take as long as the rest of a NumPy run.
    """
    precisions, false_positive_rates = [], []
    for query in outcome.queries:
        relevant = getattr(query, f"{split}_relevant")
        scores = getattr(query.models[model], f"{split}_scores")
        thresholds = -np.quantile(-scores[relevant], _RECALLS, method="inverted_cdf")
        true_positives = _count_at_least(scores[relevant], thresholds)
        false_positives = _count_at_least(scores[~relevant], thresholds)
        precisions.append(true_positives / (true_positives + false_positives))
        false_positive_rates.append(false_positives / np.count_nonzero(~relevant))
    return np.mean(precisions, axis=0), np.mean(false_positive_rates, axis=0)


def _count_at_least(scores: Array, thresholds: Array) -> Array:
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)


def draw_precision_recall(outcome: ExperimentResult, split: str) -> Figure:
    """Draw each model's precision-recall curve on the "train" or "test" split."""
    title = (
        _("Precision-recall, training set") if split == "train" else _("Precision-recall, test set")
    )
    figure, axes = plotting.create_panel(
        title, describe_experiment(outcome), _("Recall"), _("Precision")
    )
    for model in outcome.models:
        line = MODEL_STYLES[model].get_plot_options(
            f", AP {outcome.compute_mean(model, f'{split}_ap'):.3f}"
        )
        axes.plot(_RECALLS, compute_mean_curves(outcome, model, split)[0], **line)
    axes.set(xlim=(0, 1.01), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure


def draw_roc(outcome: ExperimentResult) -> Figure:
    """Draw each model's ROC curve on the test split."""
    figure, axes = plotting.create_panel(
        _("ROC, test set"), describe_experiment(outcome), _("False positive rate"), _("Recall")
    )
    for model in outcome.models:
        false_positive_rate = np.r_[0, compute_mean_curves(outcome, model, "test")[1], 1]
        recall = np.r_[0, _RECALLS, 1]
        line = MODEL_STYLES[model].get_plot_options(
            f", AUC {np.trapezoid(recall, false_positive_rate):.3f}"
        )
        axes.plot(false_positive_rate, recall, **line)
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.02))
    axes.legend(loc="lower right")
    return figure


def _average_training_curve(outcome: ExperimentResult, model: str, name: str) -> Array:
    """Average a training curve over the queries. One that ended early keeps its last value."""
    curves = [query.models[model].curves[name] for query in outcome.queries]
    longest = max(map(len, curves))
    return np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], axis=0)


def _list_models_with_curve(outcome: ExperimentResult, curve: str) -> list[str]:
    """Return the models that recorded the training curve called `curve`."""
    return [name for name, model in outcome.queries[0].models.items() if curve in model.curves]


def draw_training_ap(outcome: ExperimentResult) -> Figure:
    """Draw the training AP of each model by epoch."""
    figure, axes = plotting.create_panel(
        _("AP during training"), describe_experiment(outcome), _("Epochs done"), _("Training AP")
    )
    for model in _list_models_with_curve(outcome, "train_ap"):
        curve = _average_training_curve(outcome, model, "train_ap")
        first = 1 if model == "baseline" else 0  # the rankers are measured before each step
        axes.plot(first + np.arange(len(curve)), curve, **MODEL_STYLES[model].get_plot_options())
    axes.set(ylim=(0, 1.02))
    axes.legend(loc="lower right")
    return figure


def draw_objective(outcome: ExperimentResult) -> Figure:
    """Draw each ranker's objective by iteration, and the lower bound if there is one."""
    figure, axes = plotting.create_panel(
        _("Objective during training"),
        describe_experiment(outcome),
        _("Iterations done"),
        _("Hinge + regularisation"),
    )
    for model in _list_models_with_curve(outcome, "objective"):
        axes.plot(
            _average_training_curve(outcome, model, "objective"),
            **MODEL_STYLES[model].get_plot_options(),
        )
    for model in _list_models_with_curve(outcome, "lower_bound"):
        bound_style = ModelStyle(N_("Dual lower bound"), MODEL_STYLES[model].colour, ":")
        axes.plot(
            _average_training_curve(outcome, model, "lower_bound"), **bound_style.get_plot_options()
        )
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper right")
    return figure


def draw_convergence(outcome: ExperimentResult) -> Figure:
    """Draw each solver's relative excess over the lower bound, by iteration."""
    figure, axes = plotting.create_panel(
        _("Distance to the optimum"),
        describe_experiment(outcome),
        _("Iterations done"),
        _("Relative excess, at most"),
    )
    bound = max(_average_training_curve(outcome, "structured", "lower_bound")[-1], 1e-12)
    for model in _list_models_with_curve(outcome, "objective"):
        excess = _average_training_curve(outcome, model, "objective") / bound - 1
        axes.semilogy(np.maximum(excess, 1e-9), **MODEL_STYLES[model].get_plot_options())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.legend(loc="lower right")
    return figure


def draw_ap_by_class(outcome: ExperimentResult) -> Figure:
    """Draw each model's test AP for each query."""
    figure, axes = plotting.create_panel(
        _("Test AP of each query"), describe_experiment(outcome), _("Class"), _("Test AP")
    )
    for model, marker in zip(outcome.models, "soD^vP", strict=False):
        aps = [query.models[model].metrics["test_ap"] for query in outcome.queries]
        axes.plot(
            aps,
            **{
                **MODEL_STYLES[model].get_plot_options(),
                "linestyle": "",
                "marker": marker,
                "mfc": "none",
            },
        )
    axes.set_xticks(range(len(outcome.queries)), [str(query.label) for query in outcome.queries])
    axes.legend(loc="lower left")
    return figure


def draw_weights(outcome: ExperimentResult, model: str) -> Figure:
    """Draw a linear model's weights as one image per query."""
    weights = np.array([query.models[model].weights for query in outcome.queries])
    labels = [query.label for query in outcome.queries]
    return plotting.draw_weight_maps(
        _("Weights: {}").format(MODEL_STYLES[model].name),
        describe_experiment(outcome),
        weights,
        labels,
    )


def draw_top_ranked(outcome: ExperimentResult, model: str) -> Figure:
    """Show the test images ranked first: a hundred for one query, or a row for each of several."""
    queries, data = outcome.queries[:10], outcome.data
    images_per_query = min(100 if len(queries) == 1 else 10, len(data.y_test))
    top_rows = [
        np.argsort(-q.models[model].test_scores, kind="stable")[:images_per_query] for q in queries
    ]
    error_positions = np.flatnonzero(
        [~q.test_relevant[ranked_rows] for q, ranked_rows in zip(queries, top_rows, strict=True)]
    )
    columns, images = min(10, images_per_query), data.x_test[np.concatenate(top_rows)]
    title = _("First images: {}").format(MODEL_STYLES[model].name)
    figure, axes = plotting.draw_image_grid(title, describe_experiment(outcome), images, columns)
    for row, column in zip(*np.divmod(error_positions, columns), strict=True):
        corner = (column - 0.47, row - 0.47)
        axes.add_patch(Rectangle(corner, 0.94, 0.94, fill=False, color=plotting.RED, linewidth=2))
    rows = range(math.ceil(len(images) / columns))
    if len(queries) == 1:
        axes.set_yticks(rows, [str(row * columns + 1) for row in rows])
    else:
        axes.set_yticks(rows, [str(query.label) for query in queries])
    axes.set_ylabel(_("Rank") if len(queries) == 1 else _("Class asked for"))
    axes.set_xlabel(_("Framed: not relevant ({} of {})").format(len(error_positions), len(images)))
    return figure


def draw_first_errors(outcome: ExperimentResult) -> Figure:
    """Show the irrelevant test images that the structured ranker puts highest."""
    query = outcome.queries[0]
    order = np.argsort(-query.models["structured"].test_scores, kind="stable")
    ranks = np.flatnonzero(~query.test_relevant[order])[:20]
    title, images = (
        _("First errors for class {}").format(query.label),
        outcome.data.x_test[order[ranks]],
    )
    figure, axes = plotting.draw_labelled_images(
        title, describe_experiment(outcome), images, (ranks + 1).tolist()
    )
    axes.set_xlabel(_("Rank given by the structured ranker"))
    return figure
