"""The machines' parameters: what each may be, and the help that they share."""

import re
from collections.abc import Iterable

from fastsvm import _parameters as rules
from fastsvm.kernels import _resolve

RULES = {
    "C": rules.FINITE_POSITIVE,
    "nu": rules.number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    "epsilon": rules.FINITE_NON_NEGATIVE,
    "kernel": _resolve.RULE,
    "degree": rules.DEGREE,
    "gamma": rules.one_of("scale", "auto").otherwise(rules.FINITE_NON_NEGATIVE),
    "coef0": rules.FINITE,
    "shrinking": rules.BOOLEAN,
    # scikit-learn's own default is the string, so its get_params() can be passed on.
    "probability": rules.Rule(
        "a boolean", rules.BOOLEAN.otherwise(rules.one_of("deprecated")).accepts
    ),
    "tol": rules.FINITE_POSITIVE,
    "cache_size": rules.CACHE_SIZE,
    "class_weight": rules.NONE.otherwise(rules.one_of("balanced")).otherwise(rules.MAPPING),
    "verbose": rules.BOOLEAN.otherwise(rules.NATURAL),
    "max_iter": rules.integer("an integer from -1 up", lambda value: value >= -1),
    "decision_function_shape": rules.one_of("ovr", "ovo"),
    "break_ties": rules.BOOLEAN,
    "random_state": rules.RANDOM_STATE,
    "n_jobs": rules.N_JOBS,
    "warm_start": rules.BOOLEAN,
    "max_time": rules.NONE.otherwise(rules.POSITIVE),
}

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
    The most memory for kernel rows, in MB; None is a quarter of what the process may use. It is
    taken only as needed, and never changes the model.
class_weight : dict or "balanced", default=None
    Multiplies each class's sample weights. "balanced" gives every class the same total.
verbose : bool, default=False
    Whether to show a progress bar.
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
    Seconds for the whole fit.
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


def describe(docstring: str, names: Iterable[str]) -> str:
    """Fill in `{parameters}`, `{classes}` and `{attributes}`, each on a line of its own."""
    entries = re.split(r"(?m)^(?=\w)", _PARAMETERS)
    own = "".join(entry for entry in entries if entry.partition(" ")[0] in names)
    return rules.describe(docstring, parameters=own, classes=_CLASSES, attributes=_ATTRIBUTES)
