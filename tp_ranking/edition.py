"""The parts of this package that the student edition omits or replaces."""

from tp_common.edition import NEEDS_SOLUTION, Feature
from tp_common.i18n import N_

SOLUTION = Feature("SRanking", "tp_ranking.sranking:SRanking", error=NEEDS_SOLUTION)
EXPLANATIONS = Feature("explanations", "tp_ranking.lab.explanations:EXPLANATIONS")
CNN = Feature("--model cnn", "tp_ranking.lab.cnn:train_network")
GROUND_TRUTH = Feature(
    "from_labels",
    "tp_ranking.engine.ground_truth:sort_relevant_first",
    error=N_("The student edition has no RankingOutput.from_labels: write ground_truth."),
)
TUNED_LOGISTIC = Feature(  # the package's logistic solver contains the tasks of the USPS lab
    "tune_logistic",
    "tp_ranking.lab.tuned_logistic:tune_logistic",
    student="tp_ranking.lab.sklearn_logistic:tune_logistic",
)
