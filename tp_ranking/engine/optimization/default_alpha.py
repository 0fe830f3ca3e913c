"""The default strength of the regularisation, which follows from the training data."""

from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.vectors import dot

_ALPHA_FACTOR = 2.0  # times variance / rows; near the best for pixels, tables and clean text
_MIN_VOCABULARY_SIZE = 1000  # rare columns; so many are words, which are nearly independent
_CLEAN_SIGNAL_TO_NOISE = 3.0  # text with a lower ratio overfits
_MIN_SIGNAL_TO_NOISE = 0.02  # a lower estimate is sampling error
_RIDGE_FACTOR = 3.0  # times variance × (1/P + 1/N) / that ratio


def compute_hinge_alpha(design: DesignMatrix) -> float:
    """Return 2 × the variance within queries / the rows of a query, or more for noisy text."""
    training_set, queries = design.training_set, design.training_set.queries
    sizes = (queries.P + queries.N) / training_set.repeats_per_sample
    alpha = float(_ALPHA_FACTOR * design.variance / dot(sizes, queries.query_fractions)) or 1.0
    if design.rare_column_count < _MIN_VOCABULARY_SIZE:
        return alpha

    # Random labels give the difference of a column's class means this fraction of its variance.
    P, N, fractions = queries.get_usable_counts()
    noise_fraction = training_set.repeats_per_sample * dot(fractions**2, 1 / P + 1 / N)
    mean_differences = design.sum_weighted_rows(queries.true_weights)
    column_weights = 1 / (design.column_variances + alpha)  # the rarest words count little
    noise = noise_fraction * dot(design.column_variances, column_weights)
    signal = dot(mean_differences**2, column_weights) - noise
    signal_to_noise = max(signal / noise, _MIN_SIGNAL_TO_NOISE)

    # As in ridge regression, the best alpha is proportional to noise / signal. It falls to the
    # usual value as the text becomes clean.
    ridge_alpha = _RIDGE_FACTOR * design.variance * noise_fraction / signal_to_noise
    max_alpha = alpha * (_CLEAN_SIGNAL_TO_NOISE / signal_to_noise) ** 2
    return float(max(alpha, min(ridge_alpha, max_alpha)))
