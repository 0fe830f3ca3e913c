"""What the report explains. It answers the handout's questions, so students do not get it."""

from tp_common.i18n import N_

EXPLANATIONS = {
    "steps": N_(
        "The gradient is a sum over all images, so the step must be tiny, but not too tiny."
    ),
    "too large": N_("Too large: updates overshoot, and the likelihood oscillates."),
    "too small": N_(
        "Too small: the likelihood rises, but is still far from its maximum at the end."
    ),
    "right": N_("Right: of the three steps, this one settles highest."),
    "generation": N_(
        "They are grainy because the model draws each pixel alone, which is also why it classifies "
        "less well than a full covariance."
    ),
    "weights": N_("A discriminative model keeps only the differences between classes."),
    "sizes": N_(
        "Ng and Jordan showed that a generative model can near its limit with fewer examples, "
        "while its discriminative twin has the better limit. Here, {first}, and {last}. Variances "
        "estimated from few images are often tiny by chance, which hurts the lab's Gaussian; the "
        "smoothed one adds {share:.0%} of the largest variance to all."
    ),
    "rejection": N_("It then answers less often and is right more often."),
}
