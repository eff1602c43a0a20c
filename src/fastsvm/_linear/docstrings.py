"""The help that the linear machines' docstrings share."""

from fastsvm._estimator import COLUMNS_DOC

_PARAMETERS = """\
dual : "auto" or bool, default="auto"
    Has no effect. The method is chosen by its cost, and each solves the same problem.
tol : float, default=1e-4
    The largest duality gap that counts as converged, as a share of the objective.
multi_class : {"ovr"}, default="ovr"
    One against the rest. "crammer_singer" is another problem, and is refused.
fit_intercept : bool, default=True
    Whether to add a constant column, whose weight is penalised like any other.
intercept_scaling : float, default=1
    The value in that column. A larger one penalises the intercept less.
class_weight : dict or "balanced", default=None
    Multiplies C for each class's rows; with more than two classes, only in that class's own
    hyperplane. "balanced" is inverse to each class's total sample weight.
verbose : bool or int, default=0
    Whether to show a progress bar.
random_state : int or RandomState, default=None
    Has no effect. Every fit is repeatable.
max_iter : int, default=1000
    The most Newton steps and epochs for each hyperplane, or -1 for no limit.
n_jobs : int, default=None
    The number of threads. None and -1 mean all the cores. It never changes the model.
warm_start : bool, default=False
    Whether a refit starts from `coef_` and `intercept_`, if their shapes still fit.
max_time : float, default=None
    A time limit for the whole fit, in seconds.
"""

_ATTRIBUTES = """\
certificate_ : Certificate
    How near the model is to the optimum. It has `converged`, `status`, `duality_gap`,
    `dual_objective`, `kkt_gap`, `n_iter`, and for several hyperplanes `parts`.
n_iter_ : int
    The most Newton steps and epochs that a hyperplane took.
"""

DOCS = {"parameters": _PARAMETERS, "attributes": _ATTRIBUTES + COLUMNS_DOC}
