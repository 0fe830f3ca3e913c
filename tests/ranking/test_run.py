import json
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.helpers import fit_logistic_baseline, run_and_read_results, run_main, run_python
from tests.ranking.answers import CORRECT
from tp_ranking import SRanking
from tp_ranking.exercise import LAB
from tp_ranking.lab.experiment import Difference, ExperimentSettings, run_experiment
from tp_ranking.lab.figures import compute_mean_curves
from tp_ranking.lab.report import _format_difference, build_report
from tp_ranking.run import main

NUMPY = ("--backend", "numpy")


@pytest.mark.slow
def test_the_default_run(backend, tmp_path):
    run = run_python("-m", "tp_ranking.run", "--class", 8, "--backend", backend, cwd=tmp_path)
    assert run.returncode == 0 and f"Backend: {backend}" in run.stdout
    assert all(line.endswith("...") for line in run.stderr.splitlines())  # progress, and no noise
    (out,) = (tmp_path / "results").iterdir()
    results = json.loads((out / "results.json").read_text())
    assert results["data"] == {"name": "mnist", "n_train": 1000, "n_test": 10000}
    assert ("tensorflow" in results["versions"]) == (backend == "keras")
    aps = {name: model["test_ap"] for name, model in results["models"].items()}
    assert aps["baseline"] == pytest.approx(0.73, abs=0.015)
    assert aps["structured"] >= 0.785 and aps["logistic"] >= 0.79
    gain = results["differences"][0]
    assert 0 < gain["low"] < aps["structured"] - aps["baseline"] < gain["high"]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}
    assert page.count("<figcaption>") == len(list(out.glob("*.png"))) >= 9


@pytest.mark.slow
def test_same_seed_same_numbers(backend, small_data, tmp_path):
    arguments = ("--data", small_data, "--backend", backend, "--seed", 3)
    assert run_and_read_results(main, tmp_path / "a", *arguments) == run_and_read_results(
        main, tmp_path / "a", *arguments
    )


@pytest.mark.parametrize("solver", ["subgradient", "hinge", "smooth", "ramp"])
def test_all_classes_with_each_solver(small_data, tmp_path, solver):
    results = run_and_read_results(
        main, tmp_path, "--data", small_data, "--class", "all", "--solver", solver, *NUMPY
    )
    aps = [models["structured"]["test_ap"] for models in results["classes"].values()]
    assert list(results["classes"]) == ["2", "3", "8"]
    assert results["models"]["structured"]["test_ap"] == pytest.approx(np.mean(aps))
    assert (tmp_path / "convergence.png").exists() == (solver != "subgradient")


@pytest.mark.slow
def test_the_networks(keras, tmp_path):
    models = run_and_read_results(main, tmp_path, "--model", "cnn")["models"]
    assert models["cnn_ap"]["test_ap"] >= 0.95 and models["cnn_entropy"]["test_ap"] >= 0.9


@pytest.mark.slow
def test_correct_solution_reproduces_the_package_results(small_data, tmp_path):
    (tmp_path / "ranking.py").write_text(CORRECT["loops"])
    arguments = (main, tmp_path, "--data", small_data, "--epochs", 5, *NUMPY)
    own = run_and_read_results(*arguments, "--solution", tmp_path / "ranking.py")["models"][
        "structured"
    ]
    assert own == pytest.approx(run_and_read_results(*arguments)["models"]["structured"])


@pytest.mark.parametrize(
    ("code", "expected", "message"),
    [
        (LAB.template, 2, "not started"),
        ('print "hello"', 2, "Python 2"),
        (CORRECT["loops"].replace("total / ", "total * 1 / 2 / "), 0, "FAILS the checks of psi"),
        (CORRECT["loops"].replace("total = 0", "total = 0 / (len(X) < 50)"), 2, "ranking.py, line"),
    ],
    ids=["stubs", "python 2", "wrong", "raises later"],
)
def test_incorrect_solution_is_reported(small_data, tmp_path, capsys, code, expected, message):
    (tmp_path / "ranking.py").write_text(code)
    arguments = ("--data", small_data, "--epochs", 2, "--solution", tmp_path / "ranking.py")
    assert run_main(main, "--out", tmp_path, *arguments, *NUMPY) == expected
    assert message in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--class 10", "0 to 9"),
        ("--train-size 0", "at least 2"),
        ("--train-size 70000", "60,000"),
        ("--train-size 5", "label '8'"),
        ("--train-size all", "manually"),
        ("--seed -1", "from 0"),
        ("--learning-rate nan", "a number"),
        ("--data nowhere", "does not exist"),
        ("--solution nowhere.py", "nowhere.py"),
        ("--model cnn --backend numpy", "needs Keras"),
    ],
)
def test_user_errors(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("TP_DATA_DIR", "KERAS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert run_main(main, *arguments.split()) == 2
    error = capsys.readouterr().err
    assert cause in error and len(error.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


def test_overridden_fit_is_called(small_data, tmp_path):
    own_fit = "SRanking.fit = lambda self, X, Y: setattr(self, 'w', np.zeros(X.shape[1]))"
    (tmp_path / "ranking.py").write_text(f"{CORRECT['fast']}\n{own_fit}")
    arguments = ("--data", small_data, "--solution", tmp_path / "ranking.py", *NUMPY)
    structured = run_and_read_results(main, tmp_path / "out", *arguments)["models"]["structured"]
    assert structured["test_ap"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(0.1, 0.3, "better"), (-0.3, -0.1, "worse"), (-0.1, 0.1, "tie")]
)
def test_the_verdict_follows_the_interval(low, high, expected):
    row = _format_difference(Difference("structured", "baseline", (low + high) / 2, low, high))
    assert row == [
        "Structured ranker vs Lab baseline",
        f"{(low + high) / 2:+.4f}",
        f"{low:+.4f} to {high:+.4f}",
        expected,
    ]


def test_run_metrics_match_scikit_learn(mnist, rng):
    data = replace(mnist, x_test=mnist.x_test[:1500], y_test=mnist.y_test[:1500])
    outcome = run_experiment(data, [8], ExperimentSettings(SRanking, epochs=20))
    (query,), truth = outcome.queries, data.y_test == 8
    for model in query.models.values():
        assert model.metrics["test_ap"] == pytest.approx(
            average_precision_score(truth, model.test_scores)
        )
        assert model.metrics["train_ap"] == pytest.approx(
            average_precision_score(data.y_train == 8, model.train_scores)
        )
    baseline = fit_logistic_baseline(
        data.x_train, data.y_train == 8, query.models["logistic"].metrics["C"]
    )
    assert query.models["logistic"].metrics["test_accuracy"] == pytest.approx(
        baseline.score(data.x_test, truth), abs=0.003
    )

    scores = query.models["structured"].test_scores
    precision, false_positive_rate = compute_mean_curves(outcome, "structured", "test")
    assert precision.mean() == pytest.approx(average_precision_score(truth, scores), abs=1e-3)
    assert 1 - false_positive_rate.mean() == pytest.approx(roc_auc_score(truth, scores), abs=1e-3)

    a, b = (query.models[name].test_scores for name in ("structured", "baseline"))
    classes = [np.flatnonzero(data.y_test == digit) for digit in range(10)]
    draws = [np.concatenate([rng.choice(rows, len(rows)) for rows in classes]) for _ in range(300)]
    gains = [
        average_precision_score(truth[r], a[r]) - average_precision_score(truth[r], b[r])
        for r in draws
    ]
    actual = outcome.differences[0]
    assert [actual.low, actual.high] == pytest.approx(
        np.quantile(gains, [0.025, 0.975]), abs=np.std(gains) / 2
    )
    text = build_report(outcome, []).sections[0].text
    assert f"accuracy of {1 - truth.mean():.3f}, but an AP of {truth.mean():.3f}" in text
