import pytest

from tests.helpers import check_answer, collapse_whitespace, replace_all
from tests.ranking.answers import CORRECT, GROUND_TRUTH, LAI, PSI, build_answer
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_ranking.exercise import LAB

PAIRS, SIGN = "(len(plus) * len(minus))", "(1 if rank[i] < rank[j] else -1)"
LAST, TABLE = (
    "slots[table.max(axis=0) < 0] = P",
    "np.cumsum(((precision - score) / P)[::-1], axis=0)[::-1]",
)

PSI_MISTAKES = {
    "not divided by P N": (PAIRS, "1"),
    "sign is flipped": ("< rank[j]", "> rank[j]"),
    "divided by the number of rows": (PAIRS, "len(X)"),
    "Relevance is read from the output": ("self.rankingoutput.labels", "Y.labels"),
    "output Y is ignored": (SIGN, "1"),
    "read as ranks": ("{doc: r for r, doc in enumerate(Y.ranking)}", "Y.ranking"),
    "Loop counters": (
        "i in plus",
        "i in range(len(plus))",
        "j in minus",
        "j in range(len(minus))",
    ),
    "first P rows": (
        "self.rankingoutput.labelsfromranking()",
        "[i < Y.nbPlus for i in range(len(X))]",
    ),
    "over all pairs": ("i in plus", "i in range(len(X))", "j in minus", "j in range(len(X))"),
    "0 or 1": ("else -1", "else 0"),
    "Only the positives": ("(X[i] - X[j])", "X[i]"),
    "one entry per document": ("(X[i] - X[j])", "(np.eye(len(X))[i] - np.eye(len(X))[j])"),
    "Also: The sum is not divided": ("< rank[j]", "> rank[j]", PAIRS, "1"),
}
LAI_MISTAKES = [
    ("never go after the last positive", (LAST, "")),
    ("handout is at fault", (LAST, "slots[table.max(axis=0) < 0] += 1")),
    ("single gains", (TABLE, "precision - score")),
    ("every document", ("order.insert(", "slots[j] < P and order.insert(")),
    ("each document's rank", ("RankingOutput(order", "RankingOutput(np.argsort(order)")),
    ("ascending order", (", reverse=True", "")),
    ("ascending order", ("RankingOutput(order", "RankingOutput(order[::-1]")),
    ("misbracketed", (TABLE, "np.cumsum(precision[::-1], axis=0)[::-1] / P - score")),
    ("misbracketed", (TABLE, "np.cumsum((precision / P - score)[::-1], axis=0)[::-1]")),
    ("plain sort", ("RankingOutput(order", "RankingOutput(docs")),
    ("from the argument Y", ("Y.labelsfrom", "self.rankingoutput.labelsfrom")),
    ("Use RankingOutput", ("RankingOutput(order, Y.nbPlus)", "order")),
    ("changes its input", ("return Rank", "X *= 2; return Rank")),
    ("changes its input", ("return Rank", "self.w = 2 * self.w; return Rank")),
    ("changes its input", ("return Rank", "Y.ranking.sort(); return Rank")),
    (
        "first positive with no gain",
        (LAST, "slots = P - np.cumprod((precision > score)[::-1], axis=0).sum(axis=0)"),
    ),
]


@pytest.mark.parametrize("name", CORRECT)
def test_correct_answers_pass(name):
    with Checker(LAB, read_source("ranking.py", CORRECT[name].encode()), seeds=range(4)) as checker:
        results = [checker.check_task(task) for task in LAB.tasks if not task.bonus_of]
    assert [result.details for result in results if result.required and not result.passed] == []


@pytest.mark.parametrize("hint", PSI_MISTAKES)
def test_each_psi_mistake_gets_its_hint(hint):
    result = check_answer(
        LAB, build_answer(psi=replace_all(PSI["loops"], *PSI_MISTAKES[hint])), "psi"
    )
    assert result.status == "wrong" and hint in result.hint
    assert "expected" in result.details and "actual" in result.details


def test_alpha_weights_that_count_all_rows_get_the_same_hint():
    weights = "np.where(plus, N - 2 * np.cumsum(~plus), P - 2 * np.cumsum(plus))"
    code = replace_all(PSI["alpha"], weights, "(2 * plus - 1) * (P + N - 1 - 2 * np.arange(P + N))")
    assert "over all pairs" in check_answer(LAB, build_answer(psi=code), "psi").hint


@pytest.mark.parametrize(("hint", "changes"), LAI_MISTAKES, ids=[hint for hint, _ in LAI_MISTAKES])
def test_each_lai_mistake_gets_its_hint(hint, changes):
    result = check_answer(LAB, build_answer(lai=replace_all(LAI["table"], *changes)), "lai")
    assert result.status == ("edge case" if "argument Y" in hint else "wrong")
    assert hint in collapse_whitespace(result.details) and "Also" not in result.hint


def test_the_failing_case_is_the_smallest():
    result = check_answer(LAB, build_answer(lai=replace_all(LAI["table"], LAST, "")), "lai")
    assert "labels = [0, 1]" in collapse_whitespace(result.details)


def test_ground_truth_mistake():
    code = build_answer(ground_truth="    return RankingOutput(np.argsort(labels), labels.sum())")
    assert "ascending" in check_answer(LAB, code, "ground_truth").hint
    assert check_answer(LAB, code, "psi").passed


def test_lai_does_not_depend_on_psi():
    code = build_answer(
        "        raise NotImplementedError", "        self.psi(X, Y)" + LAI["table"]
    )
    assert check_answer(LAB, code, "lai").passed


@pytest.mark.parametrize(
    ("task", "code"),
    [
        ("psi", "from tp_ranking import SRanking"),
        ("lai", "import tp_ranking\nclass SRanking(tp_ranking.SRanking): pass"),
        (
            "psi",
            build_answer(
                psi="        from tp_ranking.sranking import SRanking as S; S.psi(self, X, Y)"
            ),
        ),
        (
            "lai",
            build_answer(lai="        from tp_ranking.engine.inference import Queries; Queries(Y)"),
        ),
        (
            "psi",
            build_answer(psi="        from tp_ranking import reference as d; d.psi(X, Y, Y)"),
        ),
        ("ground_truth", build_answer(ground_truth="    return RankingOutput.from_labels(labels)")),
    ],
    ids=range(6),
)
def test_calling_the_package_solution_fails(task, code):
    assert "calls the package" in check_answer(LAB, code, task).reason


def test_counts_that_overflow_are_caught_on_images():
    narrow = replace_all(PSI["float32 matrix"], "y.sum(1)", "y.sum(1, dtype=np.int8)")
    assert "not on real images" in check_answer(LAB, build_answer(psi=narrow), "psi").reason


PER_ROW = """
        plus, rank = np.array(self.rankingoutput.labelsfromranking()) == 1, np.argsort(Y.ranking)
        own = [np.sign(rank[plus != plus[i]] - rank[i]).sum() for i in range(len(X))]
        return np.array(own) @ X / (plus.sum() * (~plus).sum())
"""
MANY_OBJECTS = """
        labels, seen, rows = self.rankingoutput.labelsfromranking(), [0, 0], []
        sizes = [labels.count(0), labels.count(1)]
        for i in Y.ranking:
            rows.append({"number": [i], "weight": [sizes[1 - labels[i]] - 2 * seen[1 - labels[i]]]})
            seen[labels[i]] += 1
        return sum(row["weight"][0] * X[row["number"][0]] for row in rows) / (sizes[0] * sizes[1])
"""


@pytest.mark.parametrize(
    ("task", "code", "passes"),
    [
        ("ground_truth", CORRECT["fast"], True),
        ("psi", CORRECT["fast"], True),
        ("lai", CORRECT["fast"], True),
        ("lai", CORRECT["fast with arrays"], True),
        ("psi", build_answer(psi=MANY_OBJECTS), True),
        ("psi", CORRECT["loops"], False),
        ("psi", CORRECT["float32"], False),
        ("psi", build_answer(psi=PER_ROW), False),
        ("lai", CORRECT["loops"], False),
    ],
    ids=range(9),
)
def test_the_bonus_goes_to_code_that_is_not_quadratic(task, code, passes):
    result = check_answer(LAB, code, f"{task}_at_scale")
    assert result.passed == passes and passes != ("Too slow" in result.reason)


def test_bonus_ignores_sleep_and_forged_clocks():
    waits = "        import time; time.sleep(len(X) ** 2 * 3e-10)" + PSI["alpha"]
    assert check_answer(LAB, build_answer(psi=waits), "psi_at_scale").passed
    forged = "        import time; time.process_time = time.thread_time = float" + PSI["loops"]
    assert not check_answer(LAB, build_answer(psi=forged), "psi_at_scale").passed


def test_the_bonus_needs_exactness():
    rounded = "slots = np.array(slots) // (1 + P // 99) * (1 + P // 99); keys ="
    rough = build_answer(
        lai=replace_all(LAI["halving"], "keys =", rounded), ground_truth=GROUND_TRUTH
    )
    assert "On many rows" in check_answer(LAB, rough, "lai_at_scale").reason


def test_student_defined_output_class_is_accepted():
    own = "from collections import namedtuple\nRankingOutput = namedtuple('R', 'ranking nbPlus')\n"
    assert check_answer(LAB, CORRECT["loops"] + own, "lai").passed
