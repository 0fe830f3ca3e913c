"""The options and the error handling that all commands share."""

import argparse
import gc
import io
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tp_common.errors import UserError
from tp_common.i18n import LANGUAGES, use_language
from tp_common.interrupts import run_interruptibly


class Parser(argparse.ArgumentParser):
    """An argument parser that reports an error in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def create_number_parser(
    number_type: type, low: float, high: float = math.inf
) -> Callable[[str], Any]:
    """Return an argparse type that accepts a finite `number_type` from `low` to `high`."""

    def parse(text: str) -> Any:
        try:
            value = number_type(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high or value == math.inf:
            description = "an integer" if number_type is int else "a number"
            bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"expected {description} {bounds}, got {text!r}")
        return value

    return parse


parse_seed = create_number_parser(int, 0, 2**32 - 1)


def parse_path(text: str) -> Path:
    """Return `text` as a path, expanding the ``~`` that Windows shells and quotes leave."""
    return Path(text).expanduser()


def create_run_parser(package: str, description: str, default_data: str) -> Parser:
    """Return the parser of ``python -m package.run`` with the options that both labs take."""
    parser = Parser(
        prog=f"python -m {package}.run",
        description=description,
        epilog="TP_DATA_DIR names the directory for downloads. TP_OFFLINE=1 forbids them.",
    )
    add_argument = parser.add_argument
    add_argument(
        "--data",
        metavar="NAME_OR_PATH",
        help="mnist, usps, a file (.npz, .h5, pickle), or a directory of idx files, CSV files or "
        f"of images (default: {default_data})",
    )
    add_argument(
        "--backend",
        choices=["auto", "keras", "numpy"],
        default="auto",
        help="auto (default) is Keras where it is installed, else NumPy",
    )
    add_argument(
        "--out",
        type=parse_path,
        metavar="DIR",
        help="where to write (default: new directory in results/)",
    )
    add_argument(
        "--seed",
        type=parse_seed,
        default=0,
        metavar="N",
        help="same seed, same numbers (default: 0)",
    )
    add_argument(
        "--lang", choices=LANGUAGES, help="of the report (default: TP_LANG, or your locale's)"
    )
    add_argument(
        "--solution",
        type=parse_path,
        metavar="FILE_OR_DIRECTORY",
        help="run on a student's .py file, notebook or directory",
    )
    return parser


def run_lab(options: argparse.Namespace, run: Callable[[argparse.Namespace], None]) -> None:
    """Call `run` in the language of the exercise directory that holds ``--solution``."""
    solution = options.solution or Path()
    with use_language(options.lang, solution if solution.is_dir() else solution.parent):
        run(options)


def get_exit_status(command: Callable[[], object]) -> int:
    """Run `command`, and return 0 on success, 2 after printing a user error, or 130 on Ctrl-C."""
    try:
        command()
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 130
    except UserError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "out of memory. Use fewer or smaller images."
    else:
        return 0
    print(f"error: {message}", file=sys.stderr)
    return 2


def run_and_exit(command: Callable[[], object]) -> NoReturn:
    """Run `command` as the main function of this process, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    # The libraries create millions of long-lived objects. Garbage collection during their import
    # and at exit would take a quarter of a run.
    gc.set_threshold(200_000)
    status = get_exit_status(lambda: run_interruptibly(command))
    gc.freeze()
    sys.exit(status)
