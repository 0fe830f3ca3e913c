"""Data frames, in every estimator."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tp_ranking import APClassifier, APRanker
from tp_tme8 import GaussianClassifier, LogisticClassifier

pytestmark = pytest.mark.parametrize(
    "kind", [APRanker, APClassifier, GaussianClassifier, LogisticClassifier]
)
DAY = 86_400
DATES = {
    "seconds": lambda dates: dates.dt.as_unit("s"),
    "nanoseconds": lambda dates: dates.dt.as_unit("ns"),
    "time zone": lambda dates: dates.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "date objects": lambda dates: dates.dt.date,
    "periods": lambda dates: dates.dt.to_period("D"),
    "durations": lambda dates: dates - pd.Timestamp(0),
}


@pytest.fixture
def table(rng):
    days, x = rng.integers(19_000, 20_000, 200), rng.normal(size=200)
    return pd.DataFrame({"when": days * DAY, "x": x}), days + 100 * x > 19_700


@pytest.mark.parametrize("form", DATES)
def test_dates_and_durations_count_as_seconds(kind, table, form):
    plain, y = table
    dated = plain.assign(when=DATES[form](pd.to_datetime(plain["when"], unit="s")))
    before = dated.copy()
    model = kind().fit(dated, y)
    assert np.array_equal(model.predict(dated), kind().fit(plain, y).predict(plain))
    assert model.score(plain, y) > 0.85 and dated.equals(before)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_every_library_and_time_unit_gives_one_result(kind, table, convert, unit):
    plain, y = table
    dates = pd.to_datetime(plain["when"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    frame = plain.assign(when=dates, flag=plain["x"] > 0, count=pd.array(np.arange(200) % 3))
    other = convert(frame.assign(when=dates.dt.as_unit(unit)))
    model = kind().fit(frame, y)
    np.testing.assert_allclose(model.predict(other), model.predict(frame))
    np.testing.assert_allclose(kind().fit(other, y).predict(frame), model.predict(frame))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize(
    "values", ["Lyon", "00007", pd.Categorical(["00007", "00012"] * 100)], ids=range(3)
)
def test_a_text_or_categorical_column_is_named(kind, table, values, convert):
    with pytest.raises(ValueError, match="'town'"):
        kind().fit(convert(table[0].assign(town=values)), table[1])


@pytest.mark.parametrize("missing", [np.nan, pd.NaT, pd.NA], ids=str)
def test_missing_values_are_learnt_or_named(kind, table, missing):
    frame, y = table[0].assign(town=missing), table[1]
    if kind in (APRanker, APClassifier):
        assert kind().fit(frame, y).score(frame, y) > 0.85
    else:
        with pytest.raises(ValueError, match="'town'"):
            kind().fit(frame, y)


@pytest.mark.parametrize("build_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_none_alone_is_missing(rng, kind, build_frame):
    X = rng.normal(size=(50, 2))
    model = kind().fit(build_frame({"a": X[:, 0], "b": X[:, 1]}), X[:, 0] > 0)
    with_none, with_nan = (build_frame({"a": [value], "b": [1.0]}) for value in (None, np.nan))
    if kind in (APRanker, APClassifier):
        assert model.decision_function(with_none) == model.decision_function(with_nan)
    else:
        with pytest.raises(ValueError, match="NaN in the columns"):
            model.predict(with_none)
