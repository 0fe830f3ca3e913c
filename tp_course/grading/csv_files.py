"""Read and write CSV files that spreadsheets open and save."""

import csv
import io
import math
import re
from pathlib import Path

from tp_common.delimited import detect_delimiter
from tp_common.encoding import decode_text
from tp_common.errors import UserError
from tp_common.i18n import _

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/%$()-]*\d([eE][+-]?\d+)?[\d\s.,:/%()-]*|(?i:true|false)")
_NUMBER = re.compile(r"\s*\d*[.,]?\d+([eE][+-]?\d\d?)?\s*")
_PLAIN_ID = re.compile(r"[1-9]\d{0,10}")  # a spreadsheet shows these as they are

_MAX_TITLE_LINES = 20

Table = list[list[str]]


def is_formula(text: str) -> bool:
    """Return whether a spreadsheet would evaluate `text` as a formula."""
    return _FORMULA.match(text) is not None


def escape_cell(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would read `text` as a formula, number or date."""
    would_be_converted = _NUMBER_OR_DATE.fullmatch(text[:100]) and not _PLAIN_ID.fullmatch(text)
    return f"'{text}" if would_be_converted or is_formula(text) else text


def read_rows(path: Path, headers: tuple[str, ...]) -> tuple[Table, str]:
    """Return the rows of a CSV file from the header row, and its delimiter.

    The header row is the first that has a cell among `headers`.
    """
    try:
        lines = decode_text(path.read_bytes()).splitlines(keepends=True)
        for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
            delimiter = detect_delimiter(line)
            reader = csv.reader(
                lines[index:], delimiter=delimiter, skipinitialspace=True, strict=True
            )
            header = next(csv.reader([line], reader.dialect, strict=False))
            if delimiter != " " and any(cell.strip().casefold() in headers for cell in header):
                rows = [row for row in reader if "".join(row).strip()]
                return [row + [""] * (len(header) - len(row)) for row in rows], delimiter
    except csv.Error as error:
        raise UserError(
            _("cannot read {}: {}. Look for an unclosed quote.").format(path, error)
        ) from error
    except ValueError as error:
        raise UserError(_("cannot read {}: {}. Save it as CSV.").format(path, error)) from error
    raise UserError(_("{} has no column named {}.").format(path, " / ".join(headers)))


def encode_csv(rows: Table) -> bytes:
    """Return a CSV, with the BOM that Excel needs to show accents."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue().encode("utf-8-sig", errors="backslashreplace")


def parse_number(cell: str) -> float:
    """Parse a number with a decimal point or comma. Return NaN for anything else."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
