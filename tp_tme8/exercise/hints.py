"""The hint for each known mistake, by id. Grading records store the ids, so never rename one."""

from tp_common.i18n import N_

MISTAKE_HINTS = {
    "clipped_too_tightly": N_(
        "Pixels are clipped too tightly. Clip to [X.min(), X.max()], over all classes."
    ),
    "shared_noise": N_("Pixels 1 and 2 vary together. Each pixel needs its own independent noise."),
    "constant_pixel_varies": N_(
        "A pixel that is constant in its class must stay constant: its variance is 0."
    ),
    "substitute_variance": N_(
        "The substitute variance 1 is kept. Use the true variances, zeros included."
    ),
    "noise_not_normal": N_(
        "The means and standard deviations are correct, but the values are not normally "
        "distributed."
    ),
    "uniform_noise": N_(
        "The noise lies between 0 and 1, like rng.random. Use standard normal noise."
    ),
    "nonnegative_noise": N_("The noise is never negative. Use standard normal noise."),
    "other_class_means": N_(
        "These are the means of another class. Use the images whose class is `label`."
    ),
    "overall_means": N_("These are the means of all the images. Use those whose class is `label`."),
    "zero_means": N_("The pixels lie around 0, not around their class's means."),
    "identical_images": N_("All the images are the same. Each needs its own noise."),
    "variance_as_deviation": N_(
        "The variance is used as the standard deviation. Take its square root."
    ),
    "noise_ddof": N_("The noise is sqrt(2) times too wide, as when 2 images are divided by n - 1."),
    "double_square_root": N_("The square root is taken twice."),
    "noise_too_wide": N_("The noise is too wide."),
    "noise_too_narrow": N_("The noise is too narrow."),
    "not_clipped": N_("Pixels leave the range of the data. Clip to [X.min(), X.max()]."),
    "reflected_pixels": N_(
        "Pixels that pass the end of the range must be set to it, not reflected or redrawn."
    ),
    "bias_after_weights": N_(
        "b is computed from the already updated w. Take both gradients at the old point."
    ),
    "weights_after_bias": N_(
        "w is computed from the already updated b. Take both gradients at the old point."
    ),
    "stale_gradient": N_(
        "The gradient is computed once, at the start. Each update needs a new one."
    ),
    "descent": N_("This goes down the gradient. An ascent adds it."),
    "bias_not_updated": N_("b is never updated."),
    "bias_step_missing": N_("The update of b lacks the factor step."),
    "signed_change": N_(
        "The signed change makes a drop read as convergence. Take its absolute value."
    ),
    "absolute_tolerance": N_(
        "The change is compared with tol alone. Compare it with tol * |previous L|."
    ),
    "relative_to_new": N_(
        "The change is compared with the new L. Compare it with tol * |previous L|."
    ),
    "change_from_start": N_(
        "The change is measured from the first L. Measure it from the previous one."
    ),
    "never_stops": N_(
        "It never stops early. L is negative, so tol * L is too without its absolute value."
    ),
    "too_few_updates": N_("One update too few is allowed. max_iter counts updates."),
    "too_many_updates": N_("One update too many is allowed. max_iter counts updates."),
    "starts_from_zero": N_("The ascent starts from zero. Start from the given w and b."),
    "initial_likelihood_missing": N_(
        "The list must begin with the likelihood at the start, before any update."
    ),
    "likelihood_accumulated": N_(
        "The total is not reset between iterations. Each entry is one likelihood."
    ),
    "likelihood_before_update": N_(
        "Each likelihood is measured before its update. Measure it after."
    ),
    "zero_variance_kept": N_("A variance of exactly 0 must become 1."),
    "deviations_returned": N_("These are standard deviations. theta holds variances."),
    "variance_ddof": N_("The variance is divided by n - 1. Divide by n."),
    "variance_not_averaged": N_("The variance is a sum of squares. Divide it by the class's size."),
    "variance_over_all_images": N_(
        "The variance is divided by all the images, not by the class's."
    ),
    "variance_not_centred": N_("The variance is the mean of x², without the mean taken off."),
    "small_variances_replaced": N_(
        "Small variances become 1 too. Only a variance of exactly 0 does."
    ),
    "variance_floor": N_(
        "Variances are raised to a floor. Keep small ones, and turn exactly 0 into 1."
    ),
    "variance_offset": N_(
        "A constant is added to all variances. Only a variance of exactly 0 changes, to 1."
    ),
    "zero_mean_replaced": N_("A mean of 0 becomes 1. That rule is for variances only."),
    "moments_swapped": N_("Means and variances are swapped."),
    "pooled_variance": N_("The variances are those of all the images. Each class has its own."),
    "class_order": N_(
        "Classes come in the order in which Y first shows them. They must be in ascending order."
    ),
    "log_term_missing": N_("The term log(2 pi v) is missing."),
    "half_missing": N_("The factor 1/2 is missing."),
    "half_missing_on_square": N_("The factor 1/2 is missing on (x - m)² / v."),
    "half_missing_on_log": N_("The factor 1/2 is missing on log(2 pi v)."),
    "two_pi_missing": N_("The logarithm lacks its 2 pi."),
    "pi_rounded": N_("pi is rounded. Use np.pi."),
    "times_variance": N_("(x - m)² is multiplied by v. Note that a / 2 * v means (a / 2) * v."),
    "variance_read_as_deviation": N_("v is used as a standard deviation. It is the variance."),
    "not_squared": N_("x - m is not squared."),
    "mean_over_pixels": N_("This is a mean over the pixels. It must be a sum."),
    "transposed": N_("The result is transposed: one row per class, one column per image."),
    "density_underflow": N_(
        "The logarithm is taken of the density, which rounds to 0. Add logarithms instead."
    ),
    "classes_from_range": N_("The classes are taken to be 0..K-1. Use the values in np.unique(Y)."),
    "mean_over_images": N_(
        "This is a mean over the images. The lab's likelihood and gradient are sums."
    ),
    "axes_confused": N_(
        "Images and pixels are confused. X is (images, pixels): sum over axis 0, keep axis 1."
    ),
    "bias_missing": N_("b is left out of the logit, which is x.w + b."),
    "bias_sign": N_("b has the wrong sign in the logit. Mind the brackets in exp(-(x.w + b))."),
    "logit_sign": N_("The logit has the wrong sign: f = 1 / (1 + exp(-z)) rises with z."),
    "probabilities_swapped": N_("The roles of f and 1 - f are swapped."),
    "positives_only": N_("Only the images with y = 1 count. The others add log(1 - f)."),
    "negatives_only": N_("Only the images with y = 0 count. The others add log f."),
    "log_outside_complement": N_("1 - log f stands for log(1 - f)."),
    "log_of_zero": N_("There is no guard against log 0. Work on the logits, with np.logaddexp."),
    "exp_overflow": N_("exp overflows on a large logit. Work on the logits, with np.logaddexp."),
    "shared_probability": N_("One probability is reused for all images. Each has its own."),
    "residual_sign": N_("The sign is flipped: the residual is y - f."),
    "residual_from_logit": N_(
        "The residual uses the logit. It is y - f, with f the sigmoid of the logit."
    ),
    "residual_from_prediction": N_(
        "The residual uses a 0/1 prediction. It is y - f, with f a probability."
    ),
    "residual_extra_factor": N_(
        "The residual is multiplied by f (1 - f). That factor cancels out."
    ),
    "gaussian_parameters": N_(
        "These are the Gaussian model's parameters. The logistic weights come from ascend."
    ),
    "labels_not_binary": N_("The labels are not made binary: 1 for class c, else 0."),
    "signed_labels": N_("The labels are -1 and 1. The logistic model takes 0 and 1."),
    "labels_swapped": N_("The labels are swapped: class c gets 1, the others 0."),
    "own_class_only": N_(
        "Each model is trained on its own class's images only. It needs the others too."
    ),
    "weights_carried_over": N_(
        "Each class starts from the previous one's weights. Start again from zero."
    ),
    "stops_early": N_("The ascent stops early when L hardly moves. Pass tol = 0."),
    "last_bias_only": N_("Only the last class's b is returned. b has one entry per class."),
    "gap_to_lowest": N_(
        "The gap is measured to the lowest probability. Measure it to the second highest."
    ),
    "gap_rule_missing": N_(
        "Ambiguous images are kept. Reject too when the best two are too close."
    ),
    "top_rule_missing": N_("Images that match no class are kept. Use min_top too."),
    "mask_inverted": N_("True means rejected, not kept."),
    "rules_conjoined": N_("Both rules are required at once. Either is enough to reject."),
    "gap_ratio": N_("The gap is a ratio here. It is a difference."),
    "two_lowest": N_("The two lowest probabilities are used: np.sort puts the highest last."),
    "probabilities_normalised": N_(
        "The probabilities are scaled to sum to 1. Use them as they are."
    ),
    "indices_returned": N_(
        "These are the indices of the rejected images. Return True or False for each image."
    ),
    "images_filtered": N_(
        "Images are filtered out. Return one boolean for each: the data sets stay whole."
    ),
    "rows_as_images": N_("Rows are taken as images. Each image is a column, and each class a row."),
}
