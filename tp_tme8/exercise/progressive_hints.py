"""What the ``hint`` command shows for each task, from the weakest hint to the strongest."""

from tp_common.i18n import N_

PROGRESSIVE_HINTS = {
    "learnGauss": (
        N_("Treat one class at a time. np.unique(Y) lists the classes in ascending order."),
        N_(
            "A boolean mask selects a class's rows. Along which axis do you get one value per "
            "pixel?"
        ),
        N_("Replace the zero variances last, and only those that are exactly 0."),
    ),
    "logpobs": (
        N_("Start with one class: you need one number per image."),
        N_(
            "X has shape (n, d) and a mean has shape (d,), so they broadcast. Which axis do you "
            "sum?"
        ),
        N_("Add logarithms, and never compute the density itself. theta holds variances already."),
    ),
    "log_likelihood": (
        N_("Compute the logits first: one per image, shape (n,)."),
        N_("With w = 0 and b = 0, every f is 1/2. Check your value on that case by hand."),
        N_("1 - f is the sigmoid of -z, so both logarithms can be written with np.logaddexp."),
    ),
    "gradient": (
        N_("Both derivatives use the same residuals y - f, one per image."),
        N_("dL/dw weights each row of X by its residual. Which matrix product has shape (d,)?"),
        N_("exp(z) / (1 + exp(z)) gives NaN for a large z. Use the form of f in the lesson."),
    ),
    "estimate_gradient": (
        N_("Each entry needs two calls of the function, with only that coordinate changed."),
        N_("Work on a copy of w. How far apart are the two points?"),
    ),
    "ascend": (
        N_("With max_iter = 2 and tol = 0, the list has three values. When is each one computed?"),
        N_("Compute both derivatives at the same point, before you change w or b."),
        N_(
            "Record the new L before testing for convergence. The test is relative to the "
            "previous L."
        ),
    ),
    "build_logistic_layer": (
        N_("A layer creates its weights with self.add_weight, and computes its output in call."),
        N_("A weight's assign method sets its value. In call, use keras.ops instead of NumPy."),
    ),
    "one_against_all": (
        N_("Each class is a separate two-class problem, on all the images."),
        N_("For each class, build labels that are 1 for it and 0 for the others."),
        N_("Start each class from a new array of zeros, and collect the w and the b separately."),
    ),
    "generate": (
        N_("You need the mean and the standard deviation of each pixel, within one class."),
        N_("learnGauss replaces zero variances by 1, so its variances do not suit this task."),
        N_("The noise has the shape of the result. The clipping range comes from all of X."),
    ),
    "reject": (
        N_("Each column is one image. You need its two highest probabilities."),
        N_("Sorting along the class axis gives both. np.sort returns a copy; .sort() does not."),
        N_("Either condition is enough to reject. Combine boolean arrays with |, not with `or`."),
    ),
    "compute_full_log_density": (
        N_("With a diagonal covariance, your result must equal that of logpobs."),
        N_("The determinant underflows on 256 pixels: see np.linalg.slogdet, and np.linalg.solve."),
    ),
}
