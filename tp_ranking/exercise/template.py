"""Ranking by Average Precision. Replace each `raise` with your code, then run pytest here.

No task may change the arrays that it is given, or call the package's own solution.
"""

# %% imports
import numpy as np

from tp_ranking import RankingOutput, SModel


# %% compute_ranked_ap
def compute_ranked_ap(ranked_labels: np.ndarray) -> float:
    """Step compute_ranked_ap: return the Average Precision of a ranked list.

    `ranked_labels[r]` is 1 if the document at position r is relevant, else 0. At least one is.
    """
    raise NotImplementedError("compute_ranked_ap")


# %% compute_alphas
def compute_alphas(ranked_labels: np.ndarray) -> np.ndarray:
    """Step compute_alphas: return the weight alpha of the document at each position, shape (n,).

    `ranked_labels[r]` is 1 if the document at position r is relevant, else 0.
    """
    raise NotImplementedError("compute_alphas")


# %% take_subgradient_step
def take_subgradient_step(
    w: np.ndarray, psi_violating: np.ndarray, psi_true: np.ndarray, eta: float, llambda: float
) -> np.ndarray:
    """Step take_subgradient_step: return the weights after one update, as a new array."""
    raise NotImplementedError("take_subgradient_step")


# %% compute_slot_gains
def compute_slot_gains(s: np.ndarray, t_j: float, j: int, N: int) -> np.ndarray:
    """Step compute_slot_gains: return delta_j(1), ..., delta_j(P+1), shape (P + 1,).

    `s` holds the positives' scores in descending order. `t_j` is the score of negative number j
    out of N, where j starts at 1.
    """
    raise NotImplementedError("compute_slot_gains")


# %% merge_by_slots
def merge_by_slots(positives: np.ndarray, negatives: np.ndarray, slots: np.ndarray) -> list[int]:
    """Step merge_by_slots: return the document indices from first to last.

    `positives` and `negatives` hold document indices, and each keeps its order. `slots` has one
    entry per negative, from 1 to P+1, and never decreases: slot i is just before the i-th positive.
    """
    raise NotImplementedError("merge_by_slots")


# %% ground_truth
def ground_truth(labels: np.ndarray) -> RankingOutput:
    """Task ground_truth: return the output y* that the supervision gives.

    `labels[i]` is 1 if document i is relevant, else 0. The result ranks every document and has an
    AP of 1, and its `labelsfromranking()` equals `labels`.
    """
    raise NotImplementedError("ground_truth")


# %% SRanking
class SRanking(SModel):
    """A structured SVM whose one example is the whole training set. `fit` is inherited."""

    def __init__(
        self,
        rankingoutput: RankingOutput,
        d: int,
        size: int,
        learning_rate: float = 0.1,
        epochs: int = 2,
    ) -> None:
        super().__init__(learning_rate, epochs, size)
        self.rankingoutput = rankingoutput
        self.d = d
        self.w = np.zeros(d)

    def predict(self, X: np.ndarray) -> RankingOutput:
        """Sort the documents by descending score <w, x>."""
        return RankingOutput(np.argsort(-(X @ self.w), kind="stable"), 0)

    def delta(self, Y1: RankingOutput, Y2: RankingOutput) -> float:
        """Return 1 - AP of the ranking Y1, where Y2 is the ground truth."""
        return 1 - Y1.compute_ap(Y2)

    def psi(self, X: np.ndarray, Y: RankingOutput) -> np.ndarray:
        """Task psi: return the joint feature vector, shape (d,).

            psi(X, Y) = 1/(P N) * sum over positives i and negatives j of y_ij (X[i] - X[j])

        y_ij is +1 if Y.ranking puts i before j, else -1. The P positives and the N negatives are
        those of self.rankingoutput, which may list each class in any order. Y.nbPlus is P.
        Bonus: weight each row once instead of visiting each pair.
        """
        raise NotImplementedError("psi")

    def lai(self, X: np.ndarray, Y: RankingOutput) -> RankingOutput:
        """Task lai: return the ranking Z that maximises delta(Z, Y) + <w, psi(X, Z)>.

        Take relevance and nbPlus from Y, not from self.rankingoutput. Sort the positives' scores
        s_1 >= ... >= s_P and the negatives' t_1 >= ... >= t_N. Negative j goes just before the
        positive i that maximises

            delta_j(i) = 1/P * sum for k = i..P of [ k / ((k+j)(k+j-1)) - 2 (s_k - t_j) / N ]

        where i = P+1 means after every positive, and is worth 0. Scores may be equal, as when
        w = 0; any best ranking is accepted. Use the current self.w, and leave it as it is.
        Bonus: do without a P x N table.
        """
        raise NotImplementedError("lai")
