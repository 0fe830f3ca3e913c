"""The command line of ``python -m LAB.exercise``."""

import argparse
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from tp_common import cli
from tp_common.errors import UserError
from tp_common.exercise.spec import Lab, Limits
from tp_common.i18n import LANGUAGES, _, use_language
from tp_course import edition
from tp_course.grading.config import GRADESCOPE_MEMORY_MB, GradingConfig

_STUDENT_COMMANDS = {
    "hint": "locate the mistake in a task, and show one more hint",
    "debug": "run a task's failing case in this process, for breakpoint() or an IDE",
    "submit": "check the saved files of this directory, and write the zip to hand in",
}


def parse_arguments(package: str, argv: list[str] | None) -> argparse.Namespace:
    """Parse the command line. Nothing heavy is imported, so help and errors are immediate."""
    parser = cli.Parser(
        prog=f"python -m {package}.exercise", description="Start, hand out or grade the exercise."
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(
        name: str, description: str, metavar: str, path_help: str
    ) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=description, description=description)
        count: Any = "?" if name == "grade" else None
        subparser.add_argument(
            "directory", type=cli.parse_path, nargs=count, metavar=metavar, help=path_help
        )
        subparser.add_argument(
            "--lang", choices=LANGUAGES, help="default: TP_LANG, or your locale's"
        )
        return subparser

    for name, description in _STUDENT_COMMANDS.items():
        student_parser = subparsers.add_parser(name, help=description, description=description)
        if name != "submit":
            student_parser.add_argument("task", metavar="TASK")
    directory_help = "where to write; no file is ever overwritten"
    start = add_command(
        "start", "write the stubs, their tests and the handout", "DIR", directory_help
    )
    start.add_argument(
        "--notebook", action="store_true", help="write a notebook instead of a .py file"
    )
    add_command(
        "release", "write the student edition, which holds no solution", "DIR", directory_help
    )
    submissions_help = (
        "has one entry per student, as Moodle's zip does; omit it to apply your entries"
    )
    grade = add_command("grade", "grade a class", "DIRECTORY_OR_ZIP", submissions_help)
    gradescope = add_command(
        "gradescope", "write an autograder for Gradescope", "DIR", directory_help
    )
    memory_defaults = {
        grade: f"the gradebook's, or {Limits.memory_mb}",
        gradescope: GRADESCOPE_MEMORY_MB,
    }
    for subparser, default_memory in memory_defaults.items():
        subparser.add_argument(
            "--scheme",
            type=cli.parse_path,
            metavar="FILE.toml",
            help="the points (default: out of 20)",
        )
        subparser.add_argument(
            "--memory",
            type=cli.create_number_parser(int, 512, 2**20),
            metavar="MIB",
            help=f"per submission (default: {default_memory})",
        )
    _add_grading_options(grade)
    return parser.parse_args(argv)


def _add_grading_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of the ``grade`` command to `parser`."""
    add_argument = parser.add_argument
    add_argument(
        "--out",
        type=cli.parse_path,
        default="grades.csv",
        metavar="FILE.csv",
        help="default: grades.csv",
    )
    add_argument(
        "--worksheet",
        type=cli.parse_path,
        metavar="FILE.csv",
        help="Moodle's grading worksheet, to fill a copy of",
    )
    add_argument(
        "--only",
        action="append",
        metavar="NAME",
        help="grade this submission again, and keep the rest",
    )
    add_argument(
        "--remove", action="append", metavar="KEY", help="drop this submission from the gradebook"
    )
    add_argument(
        "--seed",
        type=cli.parse_seed,
        metavar="N",
        help="draws the extra cases (default: the gradebook's, or a new one)",
    )
    add_sandbox_argument = parser.add_mutually_exclusive_group().add_argument
    add_sandbox_argument("--trusted", action="store_true", help="run submissions without a sandbox")
    add_sandbox_argument(
        "--as-user", metavar="USER", help="as root, isolate them as this user, not with bubblewrap"
    )
    add_argument(
        "--timeout",
        type=cli.create_number_parser(float, 0.1, 3600),
        metavar="SECONDS",
        help=f"CPU time per task (default: the gradebook's, or {Limits.seconds:g})",
    )
    add_argument(
        "--jobs",
        type=cli.create_number_parser(int, 1, 256),
        metavar="N",
        help="submissions at once (default: one per core)",
    )
    add_argument(
        "--gradescope",
        type=cli.parse_path,
        metavar="RESULTS.json",
        help="treat the directory as one student's upload, and write Gradescope's results too",
    )


def main(package: str, argv: list[str] | None = None) -> None:
    """Run the exercise command of the lab in `package`."""
    options = parse_arguments(package, argv)
    if options.command in _STUDENT_COMMANDS:
        with use_language(directory=Path.cwd()):
            _run_student_command(import_module(f"{package}.exercise").LAB, options)
        return
    if options.command != "start":
        edition.TEACHER_COMMANDS[options.command].check_available()
    lab = import_module(f"{package}.exercise").LAB
    with use_language(options.lang, options.directory if options.command == "start" else None):
        if options.command == "start":
            from tp_course.start import start_exercise

            start_exercise(lab, options.directory, options.notebook)
        elif options.command == "release":
            edition.RELEASE.load()(lab, options.directory)
        elif options.command == "gradescope":
            edition.GRADESCOPE.load()(
                lab, options.directory, options.scheme, options.memory or GRADESCOPE_MEMORY_MB
            )
        else:
            edition.GRADE.load()(lab, _build_grading_config(options))


def _run_student_command(lab: Lab, options: argparse.Namespace) -> None:
    """Run ``hint``, ``debug`` or ``submit`` in the current directory."""
    from tp_common.exercise.hints import show_hints
    from tp_course.student import answers, debug, submit

    if options.command == "submit":
        submit.submit_answer(lab, Path.cwd())
        return
    names = [task.name for task in lab.tasks]
    if options.task not in names:
        raise UserError(
            _("{name} is not one of the tasks: {tasks}.", name=options.task, tasks=", ".join(names))
        )
    task = lab.get_task(options.task)
    if options.command == "debug":
        debug.debug_task(lab, task, Path.cwd())
        return
    sources = []
    with suppress(UserError):  # the hints need no answer
        sources = answers.find_saved_answers(lab, Path.cwd())
    show_hints(lab, task, sources, Path.cwd())


def _build_grading_config(options: argparse.Namespace) -> GradingConfig:
    """Convert the parsed options of ``grade`` to a `GradingConfig`."""
    if not options.out.name:
        raise UserError(_("--out must name a file, such as grades.csv."))
    if (options.only or options.gradescope) and not options.directory:
        raise UserError(_("--only and --gradescope need the directory or zip of submissions."))
    return GradingConfig(
        submissions_path=options.directory,
        output_path=options.out,
        scheme_path=options.scheme,
        worksheet_path=options.worksheet,
        gradescope_path=options.gradescope,
        selected_names=tuple(options.only or ()),
        removed_keys=tuple(options.remove or ()),
        seed=options.seed,
        language=options.lang,
        timeout_seconds=options.timeout,
        memory_mb=options.memory,
        job_count=options.jobs,
        is_trusted=options.trusted,
        sandbox_user=options.as_user,
    )
