"""Locate an exception in the student's code."""

import linecache
import sysconfig
import traceback
from pathlib import PurePath
from types import FrameType

from tp_common.exercise.rpc.messages import ErrorReport
from tp_common.exercise.worker import PACKAGES


def build_error_report(error: BaseException) -> ErrorReport:
    """Return the type and message of `error`, and the student's last line in its traceback."""
    type_name, message = type(error).__name__, str(error)
    locations = [
        (frame.f_code.co_filename, frame_line, frame.f_code.co_name)
        for frame, frame_line in traceback.walk_tb(error.__traceback__)
        if not is_library_frame(frame)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        message = error.msg
        locations.append((error.filename, error.lineno or 1, ""))
    if not locations:
        return ErrorReport(type_name, message)
    filename, line_number, function = locations[-1]
    source_line = linecache.getline(filename, line_number).strip()
    file = PurePath(filename).name
    return ErrorReport(type_name, message, file, line_number, source_line, function)


def is_library_frame(frame: FrameType) -> bool:
    """Return whether `frame` belongs to this project or to an installed library."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in PACKAGES or is_library_file(frame.f_code.co_filename)


def is_library_file(filename: str) -> bool:
    """Return whether a file was installed, rather than written by the student."""
    return bool(
        set(PurePath(filename).parts[:-1]) & {*PACKAGES, "site-packages", "dist-packages"}
        or filename.startswith(("<frozen", sysconfig.get_path("stdlib")))
        or filename.endswith((".pyx", ".pxd"))
    )
