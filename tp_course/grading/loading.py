"""Load the stored gradebook, and apply the command line's settings to it."""

import json
import secrets
from dataclasses import replace

import msgspec

from tp_common.errors import UserError
from tp_common.exercise.spec import Lab
from tp_common.i18n import _, get_language
from tp_course.grading.config import GradingConfig
from tp_course.grading.inputs.worksheet import read_worksheet_rows
from tp_course.grading.migrations import migrate_gradebook
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.records import FORMAT, Gradebook
from tp_course.grading.scheme import read_scheme_text

_MAX_SEED = 10**9


def load_gradebook(lab: Lab, paths: OutputPaths) -> Gradebook:
    """Return the stored gradebook in the current format, or a new one if there never was one."""
    path, backup = paths.directory / paths.gradebook, paths.find_gradebook_backup()
    if not (path.exists() or backup or (paths.directory / paths.workbook).exists()):
        seed = secrets.randbelow(_MAX_SEED) + 1
        return Gradebook(lab.package, get_language(), seed, secrets.token_hex(8))
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise UserError(_("{file} is from a later version. Upgrade tp-labs.", file=path))
        if content["lab"] != lab.package:
            message = _("{} is the gradebook of {}. Choose another --out.")
            raise UserError(message.format(path, content["lab"]))
        if content["format"] < FORMAT:
            migrate_gradebook(lab, content, paths)
        return msgspec.convert(content, Gradebook)
    except UserError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, msgspec.ValidationError):
        if backup:
            message = _("{file} is missing or damaged. Copy its backup, {backup}, to it.")
        else:
            message = _("{file} is missing or damaged, and has no backup. Choose another --out.")
        raise UserError(message.format(file=path, backup=backup)) from None


def apply_options(previous: Gradebook, config: GradingConfig, paths: OutputPaths) -> Gradebook:
    """Return a copy of `previous` with the given settings. The scheme's copy is one."""
    scheme_path, copy_path = config.scheme_path, paths.directory / paths.scheme
    if not scheme_path and previous.submissions and copy_path.is_file():
        scheme_path = copy_path
    worksheet_path = config.worksheet_path
    return replace(
        previous,
        language=get_language(),
        seed=previous.seed if config.seed is None else config.seed,
        timeout_seconds=config.timeout_seconds or previous.timeout_seconds,
        memory_mb=config.memory_mb or previous.memory_mb,
        is_trusted=config.is_trusted if config.submissions_path else previous.is_trusted,
        scheme=read_scheme_text(scheme_path) if scheme_path else previous.scheme,
        worksheet=read_worksheet_rows(worksheet_path) if worksheet_path else previous.worksheet,
    )
