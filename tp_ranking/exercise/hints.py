"""The hint for each known mistake, by id. Grading records store the ids, so never rename one."""

from tp_common.i18n import N_

MISTAKE_HINTS = {
    "labels_ignored": N_("The ranking is always 0, 1, 2...: it ignores the labels."),
    "positives_last": N_("The relevant documents come last: np.argsort sorts in ascending order."),
    "ranks_returned": N_(
        "The result lists each document's rank. A ranking lists documents, from first to last."
    ),
    "only_first_relevant": N_(
        "The first document is always relevant, but not all the next ones that should be."
    ),
    "relevance_from_constructor": N_(
        "Relevance is read from self.rankingoutput. Take it from the argument Y."
    ),
    "last_slot_missing": N_(
        "A negative can never go after the last positive. That slot is worth 0."
    ),
    "handout_one_slot": N_(
        "The original lab handout is at fault here, not you: when every gain is negative, its "
        "code moves the negative down one slot. It belongs after the last positive."
    ),
    "slot_too_late": N_(
        "Each negative goes just after the positive i that it chose. It belongs just before."
    ),
    "lowest_gain": N_("Each negative takes the slot with the lowest gain. Take the highest."),
    "first_positive_gain": N_(
        "Each negative takes the first slot whose gain is above 0. Take the highest gain."
    ),
    "greedy_slot": N_(
        "A negative stops at the first positive with no gain. A larger gain may follow."
    ),
    "gains_not_summed": N_(
        "The slot is chosen from single gains. A negative placed before positive i also passes "
        "every later positive, so their gains add up."
    ),
    "prefix_sum": N_("The gains are summed over k = 1..i. The sum runs over k = i..P."),
    "misbracketed_formula": N_(
        "This follows the original lab's misbracketed formula. The score term belongs inside the "
        "sum, and under the factor 1/P."
    ),
    "score_term_halved": N_(
        "The score term weighs half of what it should beside the precision term."
    ),
    "score_term_doubled": N_(
        "The score term weighs twice what it should beside the precision term."
    ),
    "score_term_times_n": N_("The score term weighs N times too much beside the precision term."),
    "score_term_times_p": N_(
        "The score term weighs P times too much, as in the original lab's misbracketed formula. "
        "It belongs under the factor 1/P."
    ),
    "score_term_over_p": N_("The score term weighs P times too little beside the precision term."),
    "score_term_over_rows": N_("The score term is divided by P + N where it should be by N."),
    "index_off_by_one": N_("In the precision term, k or j is off by one. Both count from 1."),
    "ascending_sort": N_("Scores are sorted in ascending order. The highest must come first."),
    "classes_not_sorted": N_(
        "The positives or the negatives are not sorted by descending score first."
    ),
    "loss_ignored": N_("This is the plain sort by score. lai also rewards a low AP."),
    "insertion_offset_missing": N_(
        "Each negative is inserted at its slot as if no earlier negative were in the list."
    ),
    "not_normalised": N_(
        "The sum is not divided by P N, the number of (positive, negative) pairs."
    ),
    "divided_by_rows": N_(
        "The sum is divided by the number of rows. Divide by the number of pairs."
    ),
    "all_pairs": N_(
        "The sum runs over all pairs. Only pairs of one positive and one negative count."
    ),
    "sign_flipped": N_(
        "The sign is flipped: y_ij is +1 when the positive is earlier, and multiplies x_i - x_j."
    ),
    "relevance_from_output": N_(
        "Relevance is read from the output Y. The positives are those of self.rankingoutput."
    ),
    "output_ignored": N_(
        "The output Y is ignored: this is psi of the ground truth. y_ij depends on Y's order."
    ),
    "order_read_as_ranks": N_(
        "The order is read as ranks. Y.ranking[r] is the document at rank r, not r's rank."
    ),
    "counters_as_documents": N_(
        "Loop counters are used as document indices. The i-th positive is not row i of X."
    ),
    "first_rows_as_positives": N_(
        "The first P rows of X are taken as the positives. self.rankingoutput says which are."
    ),
    "zero_one_signs": N_("y_ij is taken as 0 or 1. A pair in the wrong order counts -1, not 0."),
    "positives_only": N_(
        "Only the positives are weighted. Each pair also subtracts its negative's features."
    ),
    "negatives_only": N_(
        "Only the negatives are weighted. Each pair also adds its positive's features."
    ),
    "negatives_added": N_("The negatives' features are added. Each pair counts x_i minus x_j."),
    "weights_by_position": N_(
        "Weights are indexed by position in Y.ranking, and rows of X by document."
    ),
    "one_entry_per_document": N_(
        "There is one entry per document. psi sums over them and has one per feature."
    ),
}
