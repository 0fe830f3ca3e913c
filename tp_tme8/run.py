"""``python -m tp_tme8.run``: run the USPS lab, from the data to the report."""

import argparse
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from tp_common import cli
from tp_common.backend import describe_backend, import_keras, resolve_backend
from tp_common.errors import UserError
from tp_common.i18n import _
from tp_tme8 import edition

if TYPE_CHECKING:
    from tp_common.datasets import Dataset
    from tp_tme8.lab.student_adapter import LabAdapter


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    """Parse the command line. Nothing heavy is imported, so help and errors are immediate."""
    parser = cli.create_run_parser(
        "tp_tme8",
        "Compare generative and discriminative classifiers of digits.",
        "usps, or mnist if usps is unavailable",
    )
    add_argument = parser.add_argument
    add_argument(
        "--pair",
        nargs=2,
        metavar=("A", "B"),
        help="the classes of the two-class model (default: 2 3)",
    )
    add_argument(
        "--step",
        type=cli.create_number_parser(float, 1e-15, 1e6),
        metavar="EPSILON",
        help="the ascent's step (default: 5e-5 on usps, fitted to the data elsewhere)",
    )
    add_argument(
        "--iterations",
        type=cli.create_number_parser(int, 1, 10**5),
        default=120,
        metavar="N",
        help="the ascent's number of updates (default: 120)",
    )
    options = parser.parse_args(argv)
    if options.pair:
        first, second = options.pair
        is_custom_data = options.data not in (None, "usps", "mnist")
        are_digits = {first, second} <= set("0123456789")
        if first == second or not (is_custom_data or are_digits):
            parser.error(f"argument --pair: expected two different classes, got {first} {second}")
    return options


def main(argv: list[str] | None = None) -> None:
    """Run the lab."""
    cli.run_lab(parse_arguments(argv), _run_lab)


def _run_lab(options: argparse.Namespace) -> None:
    """Load the data, run the experiments and write the report."""
    if not options.solution:
        edition.SOLUTION.check_available()
    backend = resolve_backend(options.backend)
    if options.solution:
        backend = "numpy"  # what the student's functions compute with

    from tp_common.report import check_output_directory, write_report
    from tp_tme8.ascent.step_size import LAB_STEP

    check_output_directory(options.out)
    data, notices = _load_data(options.data)
    pair = _select_pair(data, options.pair)
    print(
        *notices, _("Data: {}").format(data), describe_backend(options.backend, backend), sep="\n"
    )

    import_backend = import_keras if backend == "keras" else None
    if data.name == "usps":
        options.step = options.step or LAB_STEP  # what the search would find
    if import_backend and not options.step:
        import_backend()  # the search for a step needs it
        import_backend = None

    from tp_common.progress import track_with_bar
    from tp_tme8.lab.experiment import run_experiment
    from tp_tme8.lab.student_adapter import LabAdapter, StudentAdapter

    with ExitStack() as stack:
        adapter: LabAdapter
        if options.solution:
            from tp_common.exercise.solution import load_student_code
            from tp_tme8.exercise import LAB

            student = stack.enter_context(load_student_code(LAB, options.solution, notices))
            adapter = StudentAdapter(student, options.seed)
        else:
            adapter = edition.SOLUTION.load()(backend, options.seed)
        options.pair = pair
        options.step = options.step or _find_step(data, adapter, options.iterations)
        settings = options.step, options.iterations, options.seed
        outcome = run_experiment(data, adapter, pair, *settings, track_with_bar, import_backend)

    from tp_tme8.lab.report import build_report, list_warnings

    for warning in list_warnings(outcome):
        print(warning)
        notices.append(warning)
    write_report(build_report(outcome, backend, notices), options, f"tme8-{data.name}")


def _load_data(source: str | None) -> tuple["Dataset", list[str]]:
    """Return the data, and a notice if the default had to fall back on MNIST."""
    from tp_common.datasets import list_shadowing_notices, load_dataset

    try:
        return load_dataset(source or "usps").scale_pixels("float64"), list_shadowing_notices(
            source
        )
    except UserError as error:
        if source:
            raise
        notice = _("USPS is not available, so this run uses the bundled part of MNIST: {}")
        return load_dataset("mnist").scale_pixels("float64"), [notice.format(error)]


def _find_step(data: "Dataset", adapter: "LabAdapter", max_iter: int) -> float:
    """Return a step at which the ascent does not diverge."""
    from tp_tme8.ascent.step_size import find_default_step

    X, targets = data.x_train, (data.y_train[:, None] == data.get_classes()).T
    return find_default_step(X, lambda step: adapter.ascend(X, targets, step, max_iter).diverges)


def _select_pair(data: "Dataset", label_texts: list[str] | None) -> tuple[Any, Any]:
    """Return the two classes of ``--pair``: by default 2 and 3, or else the first two."""
    classes = data.get_classes()
    if label_texts:
        return data.parse_label(label_texts[0]), data.parse_label(label_texts[1])
    return (2, 3) if 2 in classes and 3 in classes else (classes[0], classes[1])


if __name__ == "__main__":
    cli.run_and_exit(main)
