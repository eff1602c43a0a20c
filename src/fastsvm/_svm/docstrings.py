"""The help that the machines' docstrings share."""

from fastsvm._estimator import COLUMNS_DOC
from fastsvm._kernel_estimator import DEVICE_DOC

_PARAMETERS = """\
kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"}, kernel or callable, default="rbf"
    How two rows are compared. A kernel from `fastsvm.kernels` brings its own parameters, and may
    take strings or objects. A callable gets two blocks of rows, of the same type as X, and returns
    their matrix. With "precomputed", X holds kernel values against the training rows.
degree : int, default=3
    The degree of the "poly" kernel.
gamma : {"scale", "auto"} or float, default="scale"
    The scale of the "rbf", "poly" and "sigmoid" kernels. With "rbf", a larger gamma shortens each
    row's reach, so the model can bend more. "scale" is 1 / (n_features * X.var()), where rows
    count by their sample weights. "auto" is 1 / n_features.
coef0 : float, default=0.0
    The constant term of the "poly" and "sigmoid" kernels.
shrinking : bool, default=True
    Whether the solver saves time by setting aside rows that have settled. The certificate still
    checks them.
probability : bool, default=False
    Whether to fit `predict_proba` too, by five-fold cross-validation. It changes nothing else.
tol : float, default=1e-3
    How near the optimum the fit must come: the largest KKT gap that counts as converged.
cache_size : float, default=None
    The most memory to spend on keeping kernel values, in MB. None is a quarter of what the process
    may use, or half of a GPU's memory. A fit takes only what it needs, and the model is the same
    for any size.
class_weight : dict or "balanced", default=None
    A weight for each class, such as `{"spam": 5}`, which multiplies its rows' sample weights.
    "balanced" gives every class the same total weight.
verbose : bool, default=False
    Whether to show a progress bar, with the KKT gap and an estimate of the time left.
max_iter : int, default=-1
    The most steps that the solver may take (for each pair of classes), or -1 for no limit.
decision_function_shape : {"ovr", "ovo"}, default="ovr"
    Whether `decision_function` has a column for each class, or for each pair of classes.
break_ties : bool, default=False
    Whether a tie in votes goes to the larger decision value, rather than the earlier class.
random_state : int or RandomState, default=None
    Seeds the folds of `probability`, and nothing else. None is a fixed seed.
n_jobs : int, default=None
    The number of threads. None and -1 mean all the cores. It never changes the model.
warm_start : bool, default=False
    Whether a refit starts from the last solution, with rows matched by their positions.
max_time : float, default=None
    A time limit for the whole fit, in seconds. If there are too many rows to finish in time, the
    fit warns, and returns the model of a sample of them.
"""

_CLASSES = """\
classes_ : ndarray of shape (n_classes,)
    The sorted labels.
class_weight_ : ndarray of shape (n_classes,)
    Each class's weight.
margin_ : float or ndarray of shape (n_pairs,)
    The distance from the boundary to the edge of the margin, in feature space: 1 / |w|.
probA_ : ndarray of shape (n_pairs,), or (0,) without `probability`
    The slope A of each pair's sigmoid 1 / (1 + exp(A f + B)), as in LIBSVM.
probB_ : ndarray of shape (n_pairs,), or (0,) without `probability`
    The offset B of that sigmoid.
"""

_ATTRIBUTES = """\
certificate_ : Certificate
    How near the model is to the optimum. It has `converged`, `status`, `kkt_gap`, `duality_gap`,
    `dual_objective`, `n_iter`, `kernel_evaluations`, and for several pairs of classes `parts`.
support_ : ndarray of shape (n_SV,)
    The positions of the support vectors in X.
support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
    The support vectors. For strings and objects the shape is (n_SV,), and for a precomputed
    kernel it is empty. It is read-only once the model has predicted.
n_support_ : ndarray of shape (n_classes,), or (1,) without classes
    The number of support vectors in each class.
dual_coef_ : ndarray of shape (n_classes - 1, n_SV), or (1, n_SV) without classes
    Each support vector's coefficient in the decision function, with scikit-learn's signs.
intercept_ : ndarray of shape (n_pairs,), or (1,) without classes
    The constant b in the decision function.
coef_ : ndarray of shape (n_pairs, n_features), or (1, n_features) without classes
    The weights w of the features. Only for the linear kernel.
kernel_ : kernel or "precomputed"
    A fitted clone of the kernel, or the object that its name stands for.
gamma_ : float
    The value of gamma that was used, or 0 if the kernel as a whole has none.
fit_status_ : int
    0 if the fit converged, else 1.
n_iter_ : ndarray of shape (n_pairs,), or int without classes
    The number of steps that the solver took.
shape_fit_ : tuple of int
    The shape of the training data.
"""

DOCS = {
    "parameters": _PARAMETERS + DEVICE_DOC,
    "classes": _CLASSES,
    "attributes": _ATTRIBUTES + COLUMNS_DOC,
}
