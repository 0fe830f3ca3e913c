"""What the ``hint`` command shows for each task, from the weakest hint to the strongest."""

from tp_common.i18n import N_

PROGRESSIVE_HINTS = {
    "compute_ranked_ap": (
        N_("By hand, the ranked labels 0, 1, 1 give 7/12. Which two fractions are averaged?"),
        N_("A precision needs two counts: relevant documents so far, and all documents so far."),
    ),
    "ground_truth": (
        N_(
            "A ranking holds document indices, not labels. Which indices come first for 0, 1, 0, 1?"
        ),
        N_("Find the indices of each class separately. np.flatnonzero may help."),
        N_(
            "RankingOutput takes two arguments: all the indices in order, and how many are "
            "relevant."
        ),
    ),
    "ground_truth_at_scale": (
        N_("`x in a_list`, `a_list.index(x)` and `a_list.insert(0, x)` each read the whole list."),
    ),
    "psi_at_scale": (
        N_("Visit each row once, and never a pair of rows. Which formula of the lesson does so?"),
        N_("Walk down the ranking with a count of each class so far. They give the row's weight."),
    ),
    "lai_at_scale": (
        N_(
            "Suppose that you know the best slot of the middle negative. Which slots remain "
            "possible for the negatives before it, and for those after it?"
        ),
        N_(
            "Write a recursive function of a range of negatives and a range of slots. It solves "
            "the middle negative, and calls itself on both halves."
        ),
        N_(
            "To compare the slots of a range, sum the gains from its last slot backwards: the "
            "terms after it are the same for all. Avoid list.insert in the merge."
        ),
    ),
    "compute_alphas": (
        N_("By hand, the ranked labels 1, 0, 1 give 1, 0, -1. The weights always sum to 0."),
        N_(
            "If you know how many documents of the other class precede a position, how many follow?"
        ),
    ),
    "psi": (
        N_("Two orders are involved: self.rankingoutput gives the classes, and Y only the order."),
        N_(
            "Y.ranking maps a position to a document. To compare two documents, you need the "
            "inverse."
        ),
        N_(
            "Sum over pairs of one positive and one negative, then divide once. With "
            "compute_alphas, remember that its weights are by position, and the rows of X by "
            "document."
        ),
    ),
    "take_subgradient_step": (
        N_("The subgradient has one term from the penalty, and one from the hinge."),
        N_(
            "The step must lower the score of the violating ranking, and raise that of the true "
            "one."
        ),
    ),
    "compute_slot_gains": (
        N_("k and j start at 1 in the formula, but indices start at 0. Which entry of s is s_k?"),
        N_(
            "Start from slot P+1, whose gain is 0. Each earlier slot adds one term to the next one."
        ),
    ),
    "merge_by_slots": (
        N_("By hand, positives 7, 8 and negatives 3, 4 in slots 1, 3 give 3, 7, 8, 4."),
        N_(
            "Go through the slots in order: which negatives belong here, and which positive "
            "follows?"
        ),
    ),
    "lai": (
        N_(
            "There are three parts: sort each class by score, choose each negative's slot, and "
            "merge."
        ),
        N_(
            "Sort document indices, not only scores, since the result lists indices. Then take the "
            "scores in that same order."
        ),
        N_(
            "Reproduce the lesson's table with compute_slot_gains. A slot is the position of a "
            "row's maximum, counted from 1, and slot P+1 is one of the candidates."
        ),
    ),
}
