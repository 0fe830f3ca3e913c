"""Correct answers to the ranking exercise, each in another style."""

from tests.helpers import replace_all
from tp_ranking.exercise import LAB

GROUND_TRUTH = """
    ones = [i for i, label in enumerate(labels) if label == 1]
    return RankingOutput(ones + [i for i, label in enumerate(labels) if label == 0], len(ones))
"""

PSI = {
    "loops": """
        labels = self.rankingoutput.labelsfromranking()
        plus = [i for i in range(len(X)) if labels[i] == 1]
        minus = [i for i in range(len(X)) if labels[i] == 0]
        rank = {doc: r for r, doc in enumerate(Y.ranking)}
        total = 0
        for i in plus:
            for j in minus:
                total = total + (1 if rank[i] < rank[j] else -1) * (X[i] - X[j])
        return total / (len(plus) * len(minus))
""",
    "lists": """
        truth = self.rankingoutput
        pairs = [(i, j) for i in truth.ranking[: truth.nbPlus] for j in truth.ranking[Y.nbPlus :]]
        print("pairs", pairs[:9])
        signs = [np.sign(Y.ranking.index(j) - Y.ranking.index(i)) for i, j in pairs]
        return list(np.mean([y * (X[i] - X[j]) for y, (i, j) in zip(signs, pairs)], axis=0))
""",
    "float32 matrix": """
        plus, rank = np.array(self.rankingoutput.labelsfromranking()) == 1, np.argsort(Y.ranking)
        y = np.sign(rank[~plus] - rank[plus, None])
        return np.float32(y.sum(1) @ X[plus] - y.sum(0) @ X[~plus]) / y.size
""",
    "alpha": """
        plus = np.array(self.rankingoutput.labelsfromranking())[Y.ranking] == 1
        P, N = plus.sum(), (~plus).sum()
        alpha = np.where(plus, N - 2 * np.cumsum(~plus), P - 2 * np.cumsum(plus))
        return alpha @ X[Y.ranking] / (P * N)
""",
}

SORTED = """
        scores, labels = X @ self.w, Y.labelsfromranking()
        docs = sorted(range(len(X)), key=lambda i: (scores[i], i), reverse=True)
        plus, minus = [i for i in docs if labels[i]], [i for i in docs if not labels[i]]
        s, t, P, N = scores[plus], scores[minus], len(plus), len(minus)
"""
MERGED = """
        order = list(plus)
        for j in range(N):
            order.insert(slots[j] + j, minus[j])
        return RankingOutput(order, Y.nbPlus)
"""

LAI = {
    "table": SORTED
    + """
        k, j = np.arange(1, P + 1)[:, None], np.arange(1, N + 1)
        precision, score = j / (j + k) - (j - 1) / (j + k - 1), 2 * (s[:, None] - t) / N
        table = np.cumsum(((precision - score) / P)[::-1], axis=0)[::-1]
        slots = table.argmax(axis=0)
        slots[table.max(axis=0) < 0] = P
"""
    + MERGED,
    "loops": SORTED
    + """
        def gain(i, j):
            later = range(i, P + 1)
            return sum(k / (k + j) / (k + j - 1) - 2 * (s[k - 1] - t[j - 1]) / N for k in later)

        slots = [max(range(P + 1, 0, -1), key=lambda i: gain(i, j)) - 1 for j in range(1, N + 1)]
"""
    + MERGED,
    "halving": SORTED
    + """
        s, t, slots = s.tolist(), t.tolist(), [0] * N

        def solve(a, b, low, high):
            if a < b:
                j, total, best = (a + b) // 2, 0, (0, high)
                for k in range(high, low, -1):
                    total += k / (k + j + 1) / (k + j) - 2 * (s[k - 1] - t[j]) / N
                    best = max(best, (total, k - 1))
                slots[j] = best[1]
                solve(a, j, low, slots[j]), solve(j + 1, b, slots[j], high)

        solve(0, N, 0, P)
        keys = np.r_[np.arange(P) + 0.5, slots]
        return RankingOutput(np.r_[plus, minus][np.argsort(keys, kind="stable")], P)
""",
    "halving with arrays": SORTED
    + """
        slots, todo = np.zeros(N, int), [(0, N, 0, P)]
        while todo:
            a, b, low, high = todo.pop()
            if a < b:
                j, k = (a + b) // 2, np.arange(low + 1, high + 1)
                gains = k / ((k + j + 1) * (k + j)) - 2 * (s[low:high] - t[j]) / N
                slots[j] = low + np.append(np.cumsum(gains[::-1])[::-1], 0).argmax()
                todo += [(a, j, low, slots[j]), (j + 1, b, slots[j], high)]
        return RankingOutput(np.insert(plus, slots, minus), P)
""",
    "dynamic programme": SORTED
    + """
        best = {(0, 0): (0, [])}
        for a in range(P + 1):
            for b in range(N + 1):
                options = []
                if a:
                    value, order = best[a - 1, b]
                    margin = ((s[a - 1] - t[b:]).sum() - (s[a - 1] - t[:b]).sum()) / N
                    options.append((value + (margin - a / (a + b)) / P, [*order, plus[a - 1]]))
                if b:
                    options.append((best[a, b - 1][0], [*best[a, b - 1][1], minus[b - 1]]))
                best[a, b] = max(options, default=(0, []))
        return RankingOutput(np.array(best[P, N][1], float), P)
""",
}


def build_answer(psi=PSI["loops"], lai=LAI["table"], ground_truth=GROUND_TRUTH):
    return replace_all(
        LAB.template,
        *('    raise NotImplementedError("ground_truth")', ground_truth),
        *('        raise NotImplementedError("psi")', psi),
        *('        raise NotImplementedError("lai")', lai),
    )


_METHODS = f"""
    def psi(self, X, Y):{PSI["alpha"]}
    def lai(self, X, Y):{LAI["table"]}"""

CORRECT = {
    "loops": build_answer(),
    "lists and prints": build_answer(PSI["lists"], LAI["loops"]),
    "float32": build_answer(
        PSI["float32 matrix"], replace_all(LAI["table"], "X @ self.w", "np.float32(X @ self.w)")
    ),
    "fast": build_answer(PSI["alpha"], LAI["halving"]),
    "fast with arrays": build_answer(PSI["alpha"], LAI["halving with arrays"]),
    "dynamic programme": build_answer(PSI["alpha"], LAI["dynamic programme"]),
    "from the lab text alone": """
import numpy as np
from tp_ranking import SModel, RankingOutput

class SRanking(SModel):
    def __init__(self, rankingoutput, d, size, learning_rate=0.1, epochs=2):
        SModel.__init__(self, learning_rate, epochs, size)
        self.rankingoutput, self.w = rankingoutput, np.zeros(d, int)

    def predict(self, X):
        return RankingOutput(list(np.argsort(-X @ self.w)), 0)

    def delta(self, a, b):
        return 0.0
"""
    + _METHODS,
    "subclass": "import numpy as np\nfrom tp_ranking import *\nclass SRanking(SRanking):"
    + _METHODS,
}
