"""What the report explains. It answers the handout's questions, so students do not get it."""

from tp_common.i18n import N_

EXPLANATIONS = {
    "curves": N_(
        "ROC divides false alarms by all irrelevant images, which are many, so it looks good for "
        "any fair model. Precision divides by the images returned, so an error near the top of "
        "the list costs much. That is why AP suits retrieval."
    ),
    "firsts": N_("Errors there cost AP the most."),
}
