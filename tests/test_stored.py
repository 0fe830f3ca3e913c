"""What users stored with an earlier release still opens. Add files to stored/; change none."""

import pickle
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.base import clone

from tests.course.helpers import grade_and_read_rows
from tests.course.test_marks import read_rows
from tests.helpers import ROOT, run_python
from tests.ranking.answers import CORRECT
from tests.write_answers import fill_stubs

STORED = ROOT / "tests/stored"
ESTIMATOR_COUNTS = {"0.2": 18, "0.3": 7, "0.3.1": 9}
IGNORE_VERSION = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=ESTIMATOR_COUNTS)
def estimator_cases(request):
    """Return the estimators of one version by name, each with its data and its outputs."""
    cases = pickle.loads((STORED / request.param / "estimators.pickle").read_bytes())
    assert len(cases) == ESTIMATOR_COUNTS[request.param]
    for case in cases.values():
        if case["columns"]:
            case["X"] = pd.DataFrame(case["X"], columns=case["columns"])
    return cases


@IGNORE_VERSION
def test_estimators_give_their_stored_outputs(estimator_cases):
    for name, case in estimator_cases.items():
        model, X = case["model"], case["X"]
        for method, expected in case["outputs"].items():
            assert getattr(model, method)(X) == pytest.approx(expected), name
        if "unseen_X" in case:  # outliers and NaN of kinds that training did not have
            scores = model.decision_function(case["unseen_X"])
            assert scores == pytest.approx(case["unseen_scores"]), name
        assert model.score(X, case["y"], **case["metadata"]) == pytest.approx(case["score"]), name
        if "samples" in case:
            assert model.sample([0, 1, 2], 0) == pytest.approx(case["samples"]), name


@IGNORE_VERSION
def test_stored_estimators_can_be_refitted(estimator_cases):
    for name, case in estimator_cases.items():
        data = case["X"], case["y"]
        model = clone(case["model"]).fit(*data, **case["metadata"])
        assert model.score(*data, **case["metadata"]) > case["score"] - 0.05, name


def test_sranking_of_0_2_predicts_and_refits_from_its_initial_weights():
    stored = pickle.loads((STORED / "0.2/sranking.pickle").read_bytes())
    model = stored["model"]
    assert model.predict(stored["X"]).ranking == stored["ranking"]
    assert model.fit(stored["X"], model.rankingoutput).w == pytest.approx(stored["w"])


def test_keras_models_of_0_2_give_their_stored_outputs(keras, tmp_path):
    import tp_ranking.losses  # noqa: F401
    import tp_tme8.layers  # noqa: F401

    shutil.unpack_archive(STORED / "0.2/keras_models.zip", tmp_path)
    expected = dict(np.load(tmp_path / "expected.npz"))
    for name in ("gaussian", "logistic", "ranker"):
        model = keras.saving.load_model(tmp_path / f"{name}.keras")
        assert model.predict_on_batch(expected["X"]) == pytest.approx(expected[name], abs=1e-6)
    evaluation = model.evaluate(expected["X"], expected["y"], batch_size=120, verbose=0)
    assert evaluation == pytest.approx(expected["evaluation"], abs=2e-4)


def test_keras_metric_of_0_3_gives_its_stored_result(keras, tmp_path):
    import tp_ranking.losses  # noqa: F401

    shutil.unpack_archive(STORED / "0.3.1/keras_models.zip", tmp_path)
    expected = dict(np.load(tmp_path / "expected.npz"))
    model = keras.saving.load_model(tmp_path / "ranker.keras")
    evaluation = model.evaluate(expected["X"], expected["y"], batch_size=50, verbose=0)
    assert evaluation == pytest.approx(expected["evaluation"], abs=1e-5)


def test_grading_of_0_2_keeps_its_marks_and_teacher_entries(tmp_path):
    shutil.unpack_archive(STORED / "0.2/grading.zip", tmp_path)
    stored_worksheet = (tmp_path / "grades_moodle.csv").read_bytes()
    rows = grade_and_read_rows(
        tmp_path / "class.zip", "--only", "13", "--trusted", package="tp_tme8"
    )
    assert [float(row["mark"]) for row in rows.values()] == [13.5, 12, 18.5]
    assert (tmp_path / "grades_moodle.csv").read_bytes() == stored_worksheet
    assert "Très bien" in (tmp_path / list(rows.values())[2]["feedback"]).read_text("utf-8")
    class_page = (tmp_path / "grades_class.html").read_text("utf-8")
    assert "Il oscille." in class_page and "np.pi" in class_page


def test_grading_of_0_3_opens_with_the_entries_that_were_not_applied(tmp_path):
    """The expected marks are those that 0.3.1 gives for the same files."""
    shutil.unpack_archive(STORED / "0.3.1/grading.zip", tmp_path)
    stale_workbook = (workbook := tmp_path / "grades_teacher.xlsx").read_bytes()
    for _ in range(2):
        rows = grade_and_read_rows(tmp_path / "class.zip", "--trusted", package="tp_tme8")
        marks = [row["Grade"] for row in read_rows(tmp_path / "grades_moodle.csv")]
        assert marks == ["19.50", "16.50", "19.50", "14.50", "12.00", "8.00"]
        assert "Très bien" in (tmp_path / rows["15"]["feedback"]).read_text("utf-8")
        assert not any(row["review"] for key, row in rows.items() if key != "S6")
        values = [cell.value for row in openpyxl.load_workbook(workbook)["Marks"] for cell in row]
        assert {"kept", "note calculée", 19.5} <= set(values)
        workbook.write_bytes(stale_workbook)


@pytest.mark.parametrize("directory", ["ranking-en", "tme8-fr"])
def test_exercise_directory_of_0_2_passes_once_completed(directory, tmp_path):
    shutil.unpack_archive(STORED / "0.2/lessons.zip", tmp_path)
    stem = directory.partition("-")[0]
    script = tmp_path / directory / f"{stem}.py"
    script.write_text(fill_stubs(script.read_text("utf-8"), stem), "utf-8")
    assert run_python("-m", "pytest", cwd=script.parent).returncode == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickled_models():
    stored = pickle.loads((STORED / "models-1.pickle").read_bytes())
    for model, expected in zip(stored["models"], stored["predictions"], strict=True):
        assert list(model.predict(stored["X"])) == pytest.approx(expected)


def test_an_exercise_directory(tmp_path):
    shutil.copy(STORED / "test_ranking-1.txt", tmp_path / "test_ranking.py")
    (tmp_path / "ranking.py").write_text(CORRECT["from the lab text alone"])
    assert run_python("-m", "pytest", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("tp_ranking>AveragePrecisionLoss", {"reduction": "sum", "dtype": "float32"}),
        ("tp_tme8>NegativeLogLikelihood", {"reduction": "sum", "dtype": "float64"}),
        ("tp_tme8>GaussianLayer", {"n_classes": 3, "dtype": "float64"}),
        ("tp_tme8>LogisticLayer", {"n_classes": 3, "dtype": "float64"}),
    ],
)
def test_keras_configurations(keras, name, config):
    import tp_ranking.losses  # noqa: F401
    import tp_tme8.layers  # noqa: F401

    restored = keras.saving.get_registered_object(name).from_config(config)
    assert {key: getattr(restored, key) for key in config} == config


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickled_models_whose_defaults_have_changed():
    """They predict as they did, still show their settings, and can be fitted again."""
    stored = pickle.loads((STORED / "defaults-1.pickle").read_bytes())
    for model, X, method, expected in stored["cases"]:
        np.testing.assert_allclose(getattr(model, method)(X), expected, rtol=1e-9)
        assert type(model).__name__ in repr(clone(model).fit(X, stored["y"]))
    ranker = stored["cases"][0][0]
    assert ranker.score(stored["cases"][0][1], stored["y"]) == pytest.approx(stored["score"])
