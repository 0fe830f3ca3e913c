"""Images as lines of text: a label, then the pixels."""

import csv
import io
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from tp_common.arrays import Array
from tp_common.datasets.dataset import MAX_CLASSES
from tp_common.datasets.readers.streams import (
    Arrays,
    check_value_count,
    read_lines,
    wrap_read_errors,
)
from tp_common.delimited import detect_delimiter

_LABEL_HEADERS = (
    *("label", "labels", "class", "digit", "target", "y"),
    *("étiquette", "etiquette", "classe", "chiffre", "cible"),
)
_INDEX_HEADERS = ("", "unnamed: 0", "id", "index")
_MAX_TITLE_LINES = 20
_MIN_PIXEL_COUNT = 4  # fewer numbered columns do not identify the pixels
_MAX_LABEL_LENGTH = 200
_MAX_CLASS_FRACTION = 0.95  # a column that is more nearly constant resembles a corner pixel
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")


def read_usps_text(path: Path) -> Arrays:
    """Read zip.train or zip.test, whose pixels lie in [-1, 1]. The course adds 1 to them."""
    with wrap_read_errors(path):
        table = _parse_table(read_lines(path))
        return [table[:, 1:] + 1, table[:, 0]]


def read_csv(path: Path) -> Arrays:
    """Read a table with or without a header. The label comes first, unless a header names it."""
    with wrap_read_errors(path):
        lines = [line for line in read_lines(path) if line.strip(',;\t "')]
        middle_index = len(lines) // 2
        delimiter = detect_delimiter(lines[middle_index])
        if delimiter == " ":
            lines = [" ".join(line.split()) for line in lines]
        rows = list(
            csv.reader(lines[:_MAX_TITLE_LINES], delimiter=delimiter, skipinitialspace=True)
        )
        # A title, such as USPS's "10 256", is much shorter than a row of data.
        min_length = len(lines[middle_index].rstrip(delimiter).split(delimiter)) // 4
        data_indices = (
            index for index, row in enumerate(rows) if len(row) > min_length and _is_data_row(row)
        )
        first_index = next(data_indices, None)
        if first_index is None:
            raise ValueError("expected a label and pixels on each line, but found no such line")
        header = [name.strip().lower() for name in rows[first_index - 1]] if first_index else []
        label_column, pixel_columns = _find_columns(header, rows[first_index])

        lines = [_replace_decimal_commas(line, delimiter) for line in lines[first_index:]]
        if len({line.rstrip(f"{delimiter} ").count(delimiter) for line in lines}) > 1:
            raise ValueError("its lines do not all have the same number of values")
        if len(header) != len(rows[first_index]):
            _check_label_is_first(lines, delimiter)
        dialect = {"delimiter": delimiter, "quotechar": '"', "comments": None}
        fields = [("label", object), ("pixels", np.float32, (len(pixel_columns),))]
        columns = [label_column, *pixel_columns]
        records = _parse_table(lines, usecols=columns, dtype=fields, **dialect)[:, 0]
        return [np.ascontiguousarray(records["pixels"]), parse_labels(records["label"].tolist())]


def _check_label_is_first(lines: list[str], delimiter: str) -> None:
    """Raise a ValueError if the last column of a table could be its labels, and the first not."""
    lines = [line.strip(f"{delimiter} ") for line in lines]
    first = [line[: line.find(delimiter)] for line in lines]
    last = [line[line.rfind(delimiter) + 1 :] for line in lines]
    if _resembles_labels(last) and not _resembles_labels(first):
        raise ValueError(
            "without a header, the label column is the first, but only the last column has values "
            "like labels. Move it first, or add a header that names the label column 'label'"
        )


def _resembles_labels(cells: list[str]) -> bool:
    """Return whether `cells` are integers or text, of a few classes, none of which dominates."""
    counts = Counter(cell.strip('" ') for cell in cells)
    has_fraction = any(_NUMBER.fullmatch(cell) and float(cell) % 1 for cell in counts)
    is_varied = max(counts.values()) < _MAX_CLASS_FRACTION * len(cells)
    return is_varied and len(counts) <= MAX_CLASSES and not has_fraction


def _replace_decimal_commas(line: str, delimiter: str) -> str:
    """Replace by a point each comma that is not a delimiter."""
    if delimiter != ",":
        return line.replace(",", ".")
    parts = line.split('"')
    parts[1::2] = [quoted.replace(",", ".") for quoted in parts[1::2]]
    return '"'.join(parts)


def _find_columns(header: list[str], row: list[str]) -> tuple[int, list[int]]:
    """Return the index of the label column, and those of the pixel columns in order."""
    columns = [index for index, cell in enumerate(row) if cell.strip()]
    has_header = len(header) == len(row)
    if has_header and header[0] in _INDEX_HEADERS:
        columns = [index for index in columns if index]
    names = {index: header[index] for index in columns} if has_header else {}
    pixel_columns = _find_numbered_columns(names)
    candidates = [index for index in columns if index not in pixel_columns]
    named_labels = [index for index in columns if names.get(index) in _LABEL_HEADERS]
    if pixel_columns and not named_labels and len(candidates) > 1:
        raise ValueError(
            f"the label could be any of the columns {[names[index] for index in candidates[:5]]}. "
            "Name it 'label'"
        )
    label_column = (named_labels or candidates or columns)[0]
    if pixel_columns and candidates:
        return label_column, pixel_columns
    if _is_square(len(columns)) and not _is_square(len(columns) - 1):
        raise ValueError(
            f"its first row has {len(columns)} values: the label or a pixel is missing"
        )
    return label_column, [index for index in columns if index != label_column]


def _find_numbered_columns(names: dict[int, str]) -> list[int]:
    """Return the columns named like pixel12 or 3x4, sorted by number, if they form a square."""
    families = defaultdict(list)
    for index, name in names.items():
        numbers = tuple(map(int, re.findall(r"\d{1,9}", name)))
        if numbers:
            families[re.sub(r"\d+", "", name)].append((numbers, index))
    largest_family: list[tuple[tuple[int, ...], int]] = max(families.values(), key=len, default=[])
    if len(largest_family) < _MIN_PIXEL_COUNT or not _is_square(len(largest_family)):
        return []
    return [index for _, index in sorted(largest_family)]


def _is_data_row(row: list[str]) -> bool:
    """Return whether `row` is numbers and at most one text label, rather than a title or header."""
    cells = [cell.strip().lower() for cell in row if cell.strip()]
    numbers = list(filter(_NUMBER.fullmatch, cells))
    names_label = any(cell in _LABEL_HEADERS and cell != "y" for cell in cells)  # y may be a class
    counts_columns = len(numbers) > _MIN_PIXEL_COUNT and numbers == list(
        map(str, range(len(numbers)))
    )
    is_numeric = len(numbers) >= len(cells) - 1 > 0
    return is_numeric and not names_label and not counts_columns


def _is_square(count: int) -> bool:
    return math.isqrt(count) ** 2 == count


def parse_labels(names: list[str]) -> Array:
    """Return labels as numbers if all are, and as text otherwise."""
    names = [name.strip() for name in names]
    if not all(0 < len(name) <= _MAX_LABEL_LENGTH for name in names):
        raise ValueError(f"a label is empty, or longer than {_MAX_LABEL_LENGTH} characters")
    return np.array(names, float if all(map(_NUMBER.fullmatch, names)) else str)


def _parse_table(lines: list[str], **options: object) -> Array:
    try:
        return np.loadtxt(lines, ndmin=2, **options)  # type: ignore[call-overload]
    except ValueError as error:
        reason = str(error).partition(";")[0]
        raise ValueError(f"expected a label and pixels on each line, but {reason}") from error


def read_libsvm(path: Path) -> Arrays:
    """Read LIBSVM's copy of USPS, which numbers the digits from 1 and has pixels in [-1, 1]."""
    from sklearn.datasets import load_svmlight_file

    with wrap_read_errors(path):
        X, y = load_svmlight_file(
            io.BytesIO("\n".join(read_lines(path)).encode()), zero_based=False
        )
        check_value_count(X.shape[0] * X.shape[1])
        X.resize(X.shape[0], math.ceil(math.sqrt(X.shape[1])) ** 2)  # zeros at the end are left out
        return [X.toarray() + 1, y - 1]
