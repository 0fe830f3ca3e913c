"""Convert the columns of a pandas, polars or Arrow data frame to numbers."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from tp_common.arrays import FloatArray

_PANDAS_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def convert_data_frame(X: Any, *, allow_missing: bool) -> Any:
    """Return a data frame with numeric columns only. Any other X is returned unchanged.

    Dates become seconds since 1970 in UTC, and durations become seconds. A column of text or of
    categories raises a ValueError, as does a missing value unless `allow_missing`.
    """
    if not nw.dependencies.is_into_dataframe(X):
        return X
    if nw.dependencies.is_pandas_dataframe(X):
        if allow_missing and all(dtype.kind in "biuf" for dtype in X.dtypes):
            return X
        X = _convert_pandas_objects(X)
    frame = nw.from_native(X, eager_only=True)
    converted_columns = [
        nw.new_series(name, _convert_column(frame.get_column(name)), backend=frame.implementation)
        for name, dtype in frame.schema.items()
        if not dtype.is_float()
    ]
    frame = frame.with_columns(converted_columns) if converted_columns else frame
    if not allow_missing and (has_missing := np.isnan(frame.to_numpy()).any(axis=0)).any():
        names = [frame.columns[index] for index in np.flatnonzero(has_missing)]
        raise ValueError(f"X contains NaN in the columns {names[:10]}: impute or drop them")
    return frame.to_native()


def _convert_column(column: Any) -> FloatArray:
    """Return the values of a narwhals series in float64, with NaN where they are missing."""
    dtype = column.dtype
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        unit = "timedelta64[us]" if dtype == nw.Duration else "datetime64[us]"
        times = column.to_numpy().astype(unit)
        return (times - np.zeros((), unit)) / np.timedelta64(1, "s")
    if dtype == nw.Unknown and column.null_count() == len(column):  # None alone has no type
        return np.full(len(column), np.nan)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    raise ValueError(
        f"column {column.name!r} has type {dtype}, which is not numeric. Encode it, for example "
        "with OneHotEncoder, or convert it to numbers."
    )


def _convert_pandas_objects(frame: Any) -> Any:
    """Convert the pandas-only types: periods, sparse columns, and dates or numbers as objects."""
    import pandas as pd

    frame = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, index]
        inferred_type = pd.api.types.infer_dtype(column) if dtype == np.object_ else None
        if isinstance(dtype, pd.PeriodDtype):
            frame.isetitem(index, column.dt.start_time)
        elif inferred_type in ("date", "datetime"):
            frame.isetitem(index, pd.to_datetime(column, utc=True))
        elif inferred_type in _PANDAS_NUMBER_TYPES or dtype.kind in "biuf":
            frame.isetitem(index, column.to_numpy(np.float64, na_value=np.nan))
    return frame
