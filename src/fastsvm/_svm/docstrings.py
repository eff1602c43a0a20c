"""The help that the machines' docstrings share."""

from fastsvm._kernel_estimator import DEVICE_DOC

_PARAMETERS = """\
kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"}, kernel or callable, default="rbf"
    A kernel from `fastsvm.kernels` brings its own parameters, and may take strings or objects. A
    callable takes two blocks of X, in X's own container. With "precomputed", X holds kernel values
    against the training rows.
degree : int, default=3
    Of the polynomial kernel.
gamma : {"scale", "auto"} or float, default="scale"
    "scale" is 1 / (n_features * X.var()), with rows counted by their sample weights, and "auto" is
    1 / n_features.
coef0 : float, default=0.0
    The constant in the polynomial and sigmoid kernels.
shrinking : bool, default=True
    Whether to set aside rows that have settled. The certificate checks them all the same.
probability : bool, default=False
    Whether to fit `predict_proba` too, by five-fold cross-validation. It changes nothing else.
tol : float, default=1e-3
    The largest KKT gap that counts as converged.
cache_size : float, default=None
    The most memory for kernel rows, in MB; None is a quarter of what the process may use, or half
    of a GPU's. It is taken only as needed, and never changes the model.
class_weight : dict or "balanced", default=None
    Multiplies each class's sample weights. "balanced" gives every class the same total.
verbose : bool, default=False
    Whether to show a progress bar, with the KKT gap and an estimate of the time left.
max_iter : int, default=-1
    The most two-variable steps (in each class pair), or -1 for no limit.
decision_function_shape : {"ovr", "ovo"}, default="ovr"
    Whether `decision_function` has a column for each class, or for each pair.
break_ties : bool, default=False
    Whether a tie in votes goes to the larger decision value, rather than the earlier class.
random_state : int or RandomState, default=None
    Seeds the folds of `probability`, and nothing else. None is a fixed seed.
n_jobs : int, default=None
    Threads; None and -1 are all the cores that the process may use. Never changes the model.
warm_start : bool, default=False
    Whether a refit starts from the last solution, with rows matched by their positions.
max_time : float, default=None
    Seconds for the whole fit. One that is too large returns the model of a sample of its rows.
"""

_CLASSES = """\
classes_, class_weight_ : ndarray of shape (n_classes,)
    The sorted labels, and their weights.
margin_ : float or ndarray of shape (n_pairs,)
    1 / |w| in feature space.
probA_, probB_ : ndarray of shape (n_pairs,), or (0,) without `probability`
    Each pair's sigmoid, as in LIBSVM.
"""

_ATTRIBUTES = """\
certificate_ : Certificate
    `converged`, `status`, `kkt_gap`, `duality_gap`, `dual_objective`, `n_iter`,
    `kernel_evaluations`, and for several class pairs `parts`.
support_ : ndarray of shape (n_SV,)
    The support vectors' rows in X.
support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
    Or of shape (n_SV,), for strings and objects. Empty for a precomputed kernel.
    Read-only once the model has predicted.
kernel_ : kernel or "precomputed"
    A fitted clone of the kernel, or the object that its name stands for.
gamma_ : float
    The value of gamma that was used, or 0 if the kernel as a whole has none.
fit_status_ : int
    0 if the fit converged, else 1.
dual_coef_, intercept_, coef_, n_support_, n_iter_, n_features_in_, feature_names_in_, shape_fit_
    With scikit-learn's shapes and signs.
"""

DOCS = {"parameters": _PARAMETERS + DEVICE_DOC, "classes": _CLASSES, "attributes": _ATTRIBUTES}
