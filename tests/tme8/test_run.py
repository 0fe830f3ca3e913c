import json
from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix

from tests.helpers import run_and_read_results, run_main, run_python
from tests.tme8.answers import VECTORISED
from tp_tme8 import reference
from tp_tme8.lab.experiment import run_experiment
from tp_tme8.lab.figures import MODEL_STYLES
from tp_tme8.lab.package_adapter import PackageAdapter
from tp_tme8.lab.report import build_report
from tp_tme8.lab.tuned_models import FullGaussian
from tp_tme8.run import main

NUMPY = ("--backend", "numpy")


@pytest.fixture
def no_usps(tmp_path, monkeypatch):
    monkeypatch.setenv("TP_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


def get_accuracies(results):
    return {name: model["test_accuracy"] for name, model in results["models"].items()}


@pytest.mark.slow
def test_the_default_run(usps, backend, tmp_path):
    run = run_python("-m", "tp_tme8.run", "--backend", backend, "--out", tmp_path)
    assert run.returncode == 0 and all(line.endswith("...") for line in run.stderr.splitlines())
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["data"] == {"name": "usps", "n_train": 7291, "n_test": 2007}
    assert ("tensorflow" in results["versions"]) == (backend == "keras")
    test = get_accuracies(results)
    assert (test["gaussian"], test["gaussian_float16"]) == (1568 / 2007, 1571 / 2007)
    assert test["logistic"] == pytest.approx(0.9, abs=0.003)
    assert test["logistic_converged"] >= 0.912 and test["gaussian_full"] >= 0.94
    assert results["rejection"]["top_0.5"]["accuracy"] == pytest.approx(0.9408, abs=0.002)
    assert results["stopping"]["test_accuracy"]["criterion"] > 0.9
    assert "0.826498" in run.stdout and len(list(tmp_path.glob("*.png"))) == 14
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 0 < page.find("Too large:") < page.find("Too small:") < page.find("Right:")


@pytest.mark.slow
def test_course_pickle_gives_the_same_accuracies(real_file, tmp_path):
    test = get_accuracies(
        run_and_read_results(main, tmp_path, "--data", real_file("usps.pkl.zip"), *NUMPY)
    )
    assert (test["gaussian"], test["gaussian_float16"]) == (1568 / 2007, 1571 / 2007)


@pytest.mark.slow
def test_missing_usps_falls_back_to_mnist_with_a_notice(no_usps, tmp_path, capsys):
    results = run_and_read_results(main, tmp_path / "out", *NUMPY)
    printed, page = capsys.readouterr().out, (tmp_path / "out/report.html").read_text("utf-8")
    assert printed.startswith("USPS is not available") and "zip.train.gz" in printed
    assert results["data"]["name"] == "mnist" and get_accuracies(results)["logistic"] > 0.8
    assert "0.826498" not in printed + page and "float16" not in printed + page


def test_single_image_and_unseen_classes(small_data, tmp_path, capsys):
    arrays = dict(np.load(small_data))
    arrays["y_train"][0], arrays["y_test"][:2] = 40, 77  # a lone image, and an unseen class
    arrays["x_train"][:, 0] = 0
    np.savez(small_data, **arrays)
    results = run_and_read_results(main, tmp_path, "--data", small_data, "--pair", 8, 40, *NUMPY)
    assert "absent from training: 77" in capsys.readouterr().out
    assert get_accuracies(results)["logistic_converged"] == 43 / 45


@pytest.mark.slow
def test_a_diverging_step_is_named(small_data, tmp_path, capsys, backend):
    arrays = dict(np.load(small_data))
    np.savez(small_data, **{**arrays, "y_train": np.sort(arrays["y_train"])})
    results = run_and_read_results(
        main, tmp_path, "--data", small_data, "--step", 1e6, "--backend", backend
    )
    assert "diverges" in capsys.readouterr().out
    assert all(np.isfinite(curve).all() for curve in results["likelihoods"].values())


@pytest.mark.slow
def test_correct_solution_reproduces_the_package_results(small_data, tmp_path):
    (tmp_path / "tme8.py").write_text(VECTORISED)
    arguments = (main, tmp_path, "--data", small_data, *NUMPY)
    own, package = (
        run_and_read_results(*arguments, "--solution", tmp_path / "tme8.py"),
        run_and_read_results(*arguments),
    )
    assert get_accuracies(own) == get_accuracies(package)
    assert own["stopping"] == package["stopping"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--data usps", "manually"),
        ("--pair 2 2", "two different"),
        ("--pair 2 12", "two different"),
        ("--step 0", "a number from"),
        ("--iterations 1.5", "integer"),
    ],
)
def test_user_errors(no_usps, capsys, arguments, cause):
    assert run_main(main, *arguments.split()) == 2
    error = capsys.readouterr().err
    assert cause in error and len(error.splitlines()) <= 2


@pytest.fixture(scope="module")
def outcome(mnist):
    data = replace(
        mnist.select_training_rows(400), x_test=mnist.x_test[:400], y_test=mnist.y_test[:400]
    ).scale_pixels("float64")
    return run_experiment(data, PackageAdapter("numpy", 0), (2, 3), 5e-4, 40, 0)


def test_the_numbers_of_a_run_follow_their_definitions(outcome):
    X, y, XT, yT = (
        getattr(outcome.data, name) for name in ("x_train", "y_train", "x_test", "y_test")
    )
    pair, test_pair = np.isin(y, (2, 3)), np.isin(yT, (2, 3))
    w, b, _ = reference.ascend(X[pair], y[pair] == 2, np.zeros(784), 0, 5e-4, 40, 0)
    expected = np.mean((XT[test_pair] @ w + b > 0) == (yT[test_pair] == 2))
    assert outcome.pair_accuracy == pytest.approx(expected, abs=0.02) and expected > 0.8

    logits = outcome.logistic.W @ XT.T + outcome.logistic.b[:, None]
    is_correct = logits.argmax(axis=0) == yT
    assert outcome.scores["logistic"].test_accuracy == is_correct.mean()
    assert outcome.scores["gaussian"].train_accuracy == np.mean(
        reference.logpobs(X, reference.learnGauss(X, y)).argmax(axis=0) == y
    )
    is_confident = logits.max(axis=0) > 0
    assert astuple(outcome.rejection_cases["top_0.5"]) == (
        np.sum(~is_confident),
        is_correct[is_confident].mean(),
    )
    assert [outcome.rejection_cases[f"gap_{n}"].rejected for n in (5, 10, 20)] == [20, 40, 80]
    assert outcome.stopping_accuracy["one_update"] < outcome.stopping_accuracy["criterion"]


def test_report_matches_the_results(outcome):
    report = build_report(outcome, "numpy", [])
    accuracy, steps, confusions, *_, stopping, _, sizes = report.sections
    score = outcome.scores["gaussian"]
    assert accuracy.tables[0].rows[0] == [
        "Gaussian",
        f"{score.train_accuracy:.6f}",
        f"{score.test_accuracy:.6f}",
    ]
    ends = [run.curves[0][-1] for run in outcome.by_step.values()]
    assert ends[0] > ends[2] > ends[1]  # so few images are separable, and bear the largest step
    verdicts = [picture.caption.partition(":")[0] for picture in steps.figures]
    assert verdicts == ["Right", "Too small", "Too small"]
    counts = confusions.figures[0].figure.axes[0].images[0].get_array()
    assert np.array_equal(counts, confusion_matrix(outcome.y_test, score.predicted))
    drops = sum(curve[1] < curve[0] for curve in outcome.stopped.curves)
    assert drops != 5 and f"likelihood of {drops} of the 10" in stopping.text
    assert report.results["stopping"]["updates"] == [len(c) - 1 for c in outcome.stopped.curves]
    best = max(outcome.learning.accuracies, key=lambda name: outcome.learning.accuracies[name][-1])
    assert f'with 400 images the best is "{MODEL_STYLES[best].name}"' in sizes.text


def test_the_full_gaussian_is_quadratic_discriminant_analysis(rng):
    y = rng.choice(3, 300, p=[0.6, 0.3, 0.1])
    X = rng.normal(size=(300, 3)) * (1 + y[:, None]) + y[:, None]
    densities = [
        stats.multivariate_normal(X[y == k].mean(0), np.cov(X[y == k].T, bias=True)).pdf(X)
        * np.mean(y == k)
        for k in range(3)
    ]
    assert np.array_equal(FullGaussian.fit(X, y).predict(X), np.argmax(densities, axis=0))


def test_a_solution_runs_on_numpy_whatever_is_installed(small_data, tmp_path):
    (tmp_path / "tme8.py").write_text(VECTORISED)
    assert (
        run_and_read_results(main, tmp_path / "out", "--data", small_data, "--solution", tmp_path)[
            "backend"
        ]
        == "numpy"
    )


@pytest.mark.slow
def test_usps_in_another_scale_gets_its_own_step(usps, tmp_path):
    arrays = {name: getattr(usps, name) for name in ("x_train", "y_train", "x_test", "y_test")}
    np.savez(
        tmp_path / "half.npz", **arrays | {"x_train": usps.x_train / 2, "x_test": usps.x_test / 2}
    )
    assert (
        get_accuracies(
            run_and_read_results(main, tmp_path, "--data", tmp_path / "half.npz", *NUMPY)
        )["logistic"]
        >= 0.9
    )
