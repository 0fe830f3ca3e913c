"""The figures of the USPS lab. Each names its data set."""

import numpy as np
from matplotlib.figure import Figure

from tp_common.i18n import N_, _, format_number
from tp_common.report import plotting
from tp_common.report.plotting import ModelStyle
from tp_tme8.lab.experiment import SAMPLES_PER_CLASS
from tp_tme8.lab.results import ExperimentResult, LearningCurves

MODEL_STYLES = {
    "gaussian": ModelStyle(N_("Gaussian"), plotting.ORANGE),
    "gaussian_float16": ModelStyle(N_("Gaussian in float16"), plotting.GREY),
    "logistic": ModelStyle(N_("Logistic, ascent"), plotting.BLUE),
    "logistic_converged": ModelStyle(N_("Logistic, converged"), plotting.GREEN, "-."),
    "gaussian_full": ModelStyle(N_("Gaussian, full covariance"), plotting.RED),
    "gaussian_smoothed": ModelStyle(N_("Gaussian, smoothed"), plotting.PURPLE, "--"),
}
_ASCENT_COLOUR = MODEL_STYLES["logistic"].colour


def _describe_data(outcome: ExperimentResult, detail: str = "") -> str:
    """Return a subtitle: the dataset's name, then `detail` or the training size."""
    detail = detail or _("{} training images").format(format_number(len(outcome.data.y_train)))
    return f"{outcome.data.name}, {detail}"


def _format_labels(outcome: ExperimentResult) -> list[str]:
    """Return the class labels, shortened to fit under a tick."""
    return [str(label)[:6] for label in outcome.labels]


def draw_accuracies(outcome: ExperimentResult) -> Figure:
    """Draw the training and test accuracy of each model."""
    figure, axes = plotting.create_panel(
        _("Accuracy"), _describe_data(outcome), _("Accuracy on all images"), _("Model")
    )
    for row, (name, score) in enumerate(outcome.scores.items()):
        colour = MODEL_STYLES[name].colour
        axes.plot([score.test_accuracy, score.train_accuracy], [row, row], color=colour)
        axes.plot(score.train_accuracy, row, "o", color=colour, mfc="white")
        axes.plot(score.test_accuracy, row, "o", color=colour)
        axes.text(0.02, row - 0.2, MODEL_STYLES[name].name, transform=axes.get_yaxis_transform())
    axes.plot([], "o", color="black", label=_("Test"))
    axes.plot([], "o", color="black", mfc="white", label=_("Training"))
    axes.set(yticks=[], ylim=(len(outcome.scores) - 0.5, -0.7))
    axes.set_position((0.09, 0.13, 0.87, 0.73))
    axes.legend(loc="upper right")
    return figure


def draw_likelihood(outcome: ExperimentResult, step: float) -> Figure:
    """Draw the log-likelihood per image by update, for one step size."""
    subject = _describe_data(
        outcome, _("class {} against the rest").format(outcome.labels[outcome.pair[0]])
    )
    figure, axes = plotting.create_panel(
        _("Step {:g}").format(step), subject, _("Updates"), _("Log-likelihood per image")
    )
    axes.plot(
        np.divide(outcome.by_step[step].curves[0], len(outcome.data.y_train)), color=_ASCENT_COLOUR
    )
    axes.set_ylim(top=0)
    axes.yaxis.set_major_formatter("{x:.3g}")
    return figure


def draw_confusion_matrix(outcome: ExperimentResult, model: str) -> Figure:
    """Draw a model's confusion matrix on the test split."""
    size = len(outcome.labels)
    counts = np.zeros((size, size), int)
    np.add.at(counts, (outcome.y_test, outcome.scores[model].predicted), 1)
    subject = _describe_data(
        outcome, _("{} test images").format(format_number(len(outcome.y_test)))
    )
    figure, axes = plotting.create_panel(
        _("Confusion: {}").format(MODEL_STYLES[model].name),
        subject,
        _("Predicted class"),
        _("True class"),
    )
    plotting.draw_count_matrix(axes, counts, _format_labels(outcome), MODEL_STYLES[model].colour)
    return figure


def draw_class_means(outcome: ExperimentResult) -> Figure:
    """Draw the mean image of each class."""
    labels = outcome.labels[: len(outcome.means)]
    return plotting.draw_labelled_images(
        _("Class means"), _describe_data(outcome), outcome.means, labels
    )[0]


def draw_samples(outcome: ExperimentResult) -> Figure:
    """Draw images sampled from each class's Gaussian."""
    samples = outcome.samples[: plotting.MAX_LABELLED_CLASSES]
    images = samples.swapaxes(0, 1).reshape(-1, samples.shape[2])
    figure, axes = plotting.draw_image_grid(
        _("Generated images"), _describe_data(outcome), images, len(samples)
    )
    axes.set_xticks(range(len(samples)), _format_labels(outcome)[: len(samples)])
    axes.set(xlabel=_("Class"), ylabel=_("{} draws").format(SAMPLES_PER_CLASS))
    return figure


def draw_class_weights(outcome: ExperimentResult) -> Figure:
    """Draw the weights of each one-against-all model."""
    W = outcome.logistic.W
    return plotting.draw_weight_maps(
        _("Weights, one against all"), _describe_data(outcome), W, outcome.labels[: len(W)]
    )


def draw_pair_weights(outcome: ExperimentResult) -> Figure:
    """Draw the weights of the two-class model."""
    first, second = (_format_labels(outcome)[k] for k in outcome.pair)
    subject = _describe_data(outcome, _("these two classes only"))
    return plotting.draw_weight_maps(
        _("Weights, {} against {}").format(first, second), subject, outcome.pair_model.W, [""]
    )


def draw_stopping(outcome: ExperimentResult) -> Figure:
    """Draw each class's log-likelihood up to the update at which it stops."""
    subject = _describe_data(outcome, _("one curve per class"))
    figure, axes = plotting.create_panel(
        _("Stopping on the likelihood"), subject, _("Updates"), _("Log-likelihood per image")
    )
    curves = [np.divide(curve, len(outcome.data.y_train)) for curve in outcome.stopped.curves]
    for curve in curves:
        axes.plot(curve, color=_ASCENT_COLOUR, linewidth=0.8)
    axes.plot([len(c) - 1 for c in curves], [c[-1] for c in curves], "k.", label=_("Stop"))
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:.3g}")
    axes.set(xlim=(0, None), ylim=(None, 0.03 * -min(map(min, curves))))
    axes.legend(loc="lower right")
    return figure


def draw_rejection(outcome: ExperimentResult) -> Figure:
    """Draw the accuracy against the number of rejected images, for both rules."""
    subject = _describe_data(
        outcome, _("{} test images").format(format_number(len(outcome.y_test)))
    )
    figure, axes = plotting.create_panel(
        _("Rejection"), subject, _("Images rejected"), _("Accuracy on the others")
    )
    rules = {
        "top": ModelStyle(N_("Low best probability"), _ASCENT_COLOUR),
        "gap": ModelStyle(N_("Small top-two gap"), _ASCENT_COLOUR, "--"),
    }
    for name, style in rules.items():
        points = outcome.rejection_curves[name]
        axes.plot(
            [p.rejected for p in points],
            np.array([p.accuracy for p in points], float),
            **style.get_plot_options(),
        )
    top_half_rule = outcome.rejection_cases["top_0.5"]
    if top_half_rule.accuracy is not None:
        axes.plot(
            top_half_rule.rejected,
            top_half_rule.accuracy,
            "ko",
            label=_("No probability above 0.5"),
        )
    axes.legend(loc="lower right")
    return figure


def draw_learning_curves(outcome: ExperimentResult, curves: LearningCurves) -> Figure:
    """Draw each model's test accuracy against the training-set size."""
    figure, axes = plotting.create_panel(
        _("Accuracy against training-set size"),
        _describe_data(outcome, _("draws from the training set")),
        _("Training images"),
        _("Test accuracy"),
    )
    for name, values in curves.accuracies.items():
        axes.semilogx(curves.sizes, values, marker=".", **MODEL_STYLES[name].get_plot_options())
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.set_ylim(0, 1)
    axes.legend(loc="lower right")
    return figure
