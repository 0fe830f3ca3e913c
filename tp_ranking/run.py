"""``python -m tp_ranking.run``: run the ranking lab, from the data to the report."""

import argparse
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from tp_common import cli
from tp_common.backend import describe_backend, resolve_backend
from tp_common.errors import UserError
from tp_common.i18n import _
from tp_ranking import edition

if TYPE_CHECKING:
    from tp_common.datasets import Dataset


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    """Parse the command line. Nothing heavy is imported, so help and errors are immediate."""
    parser = cli.create_run_parser("tp_ranking", "Rank images by Average Precision.", "mnist")
    add_argument = parser.add_argument
    add_argument(
        "--class", default="8", metavar="0..9|all", help="the class to rank first (default: 8)"
    )
    add_argument(
        "--train-size",
        type=lambda text: text if text == "all" else cli.create_number_parser(int, 2)(text),
        metavar="N|all",
        help="the number of training images (default: 1000)",
    )
    add_argument(
        "--solver",
        choices=["subgradient", "hinge", "smooth", "ramp"],
        default="subgradient",
        help="the lab's descent (default), or APRanker with one of its losses beside it",
    )
    add_argument(
        "--model",
        choices=["linear", "cnn"],
        default="linear",
        help="cnn adds a small network, trained with the AP loss and with cross-entropy",
    )
    add_argument(
        "--epochs",
        type=cli.create_number_parser(int, 1, 10**6),
        default=100,
        metavar="N",
        help="subgradient steps (default: 100)",
    )
    add_argument(
        "--learning-rate",
        type=cli.create_number_parser(float, 1e-12, 1000),
        default=0.1,
        metavar="ETA",
        help="the subgradient step (default: 0.1)",
    )
    options = parser.parse_args(argv)
    query = vars(options)["class"]
    if options.data in (None, "mnist", "usps") and query not in ("all", *"0123456789"):
        parser.error(f"argument --class: expected 0 to 9 or all, got {query!r}")
    if options.solution and options.solver != "subgradient":
        parser.error("--solution trains a student's SRanking, so it cannot go with --solver")
    return options


def main(argv: list[str] | None = None) -> None:
    """Run the lab."""
    cli.run_lab(parse_arguments(argv), _run_lab)


def _run_lab(options: argparse.Namespace) -> None:
    """Load the data, train the models and write the report."""
    if not options.solution:
        edition.SOLUTION.check_available()
    backend = resolve_backend(options.backend)
    if options.model == "cnn":
        edition.CNN.check_available()
    if options.model == "cnn" and backend != "keras":
        raise UserError("--model cnn needs Keras: install it and use --backend keras.")

    from tp_common.report import check_output_directory, write_report

    check_output_directory(options.out)
    data, notices = _load_data(options)
    query = vars(options)["class"]
    labels = _select_query_labels(data, query)

    from tp_common.progress import track_with_bar
    from tp_ranking.lab.experiment import ExperimentSettings, run_experiment

    print(
        *notices, _("Data: {}").format(data), describe_backend(options.backend, backend), sep="\n"
    )
    settings = {
        name: vars(options)[name] for name in ("seed", "epochs", "learning_rate", "solver", "model")
    }
    with ExitStack() as stack:
        if options.solution:
            from tp_common.exercise.solution import load_student_code
            from tp_ranking.exercise import LAB

            student = stack.enter_context(load_student_code(LAB, options.solution, notices))
            settings["ranker"] = student["SRanking"]
            if "ground_truth" in student:
                settings["ground_truth"] = student["ground_truth"]
        else:
            settings["ranker"] = edition.SOLUTION.load()
        outcome = run_experiment(
            data, labels, ExperimentSettings(backend=backend, **settings), track_with_bar
        )

    from tp_ranking.lab.report import build_report

    write_report(build_report(outcome, notices), options, f"ranking-{query}")


def _load_data(options: argparse.Namespace) -> tuple["Dataset", list[str]]:
    """Return the dataset that `options` select, and notices for the user."""
    from tp_common.datasets import BUNDLED_ROWS, list_shadowing_notices, load_dataset

    notices = list_shadowing_notices(options.data)
    options.data = options.data or "mnist"
    row_count = None if options.train_size == "all" else options.train_size or BUNDLED_ROWS
    if options.data == "mnist" and (row_count or 0) > 60_000:
        raise UserError(
            f"mnist has 60,000 training images, not {row_count:,}. Use --train-size all."
        )
    data = load_dataset(options.data, row_count)
    if options.train_size is None:
        row_count = options.train_size = min(BUNDLED_ROWS, len(data.y_train))
    subset = data.select_training_rows(row_count or len(data.y_train), options.seed)
    missing_classes = sorted(set(data.y_train.tolist()) - set(subset.y_train.tolist()))
    if missing_classes and vars(options)["class"] == "all":
        names = ", ".join(map(str, missing_classes[:10]))
        notices.append(
            _("Classes with no image among those used: {}. Raise --train-size.").format(names)
        )
    return subset.scale_pixels("float32"), notices


def _select_query_labels(data: "Dataset", query: str) -> list[Any]:
    """Return the classes to rank. Each must have positives and negatives in both splits."""
    labels = data.get_classes() if query == "all" else [data.parse_label(query)]
    for label in labels:
        for split, y in (("training", data.y_train), ("test", data.y_test)):
            if (count := (y == label).sum()) in (0, len(y)):
                raise UserError(
                    f"{'every' if count else 'no'} {split} image of {data.name} is of class "
                    f"{label}, so AP is undefined. Choose another --class or more images."
                )
    return labels


if __name__ == "__main__":
    cli.run_and_exit(main)
