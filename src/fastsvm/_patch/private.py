"""The private attributes of scikit-learn's kernel SVMs, each from the public ones of ours.

scikit-learn predicts from these, and so exporters and hand-written decision functions read them.
"""

from collections.abc import Callable
from typing import Any


def _signed_as_libsvm(svm: Any, values: Any) -> Any:
    return -values if len(getattr(svm, "classes_", ())) == 2 else values


def _sigmoids(svm: Any, name: str) -> Any:
    return getattr(svm, name) if hasattr(svm, "classes_") else svm.intercept_[:0].copy()


PRIVATE: dict[str, Callable[[Any], Any]] = {
    "_gamma": lambda svm: svm.gamma_,
    "_sparse": lambda svm: hasattr(svm.dual_coef_, "toarray"),
    "_dual_coef_": lambda svm: _signed_as_libsvm(svm, svm.dual_coef_),
    "_intercept_": lambda svm: _signed_as_libsvm(svm, svm.intercept_),
    # LIBSVM gives a machine without classes two of them.
    "_n_support": lambda svm: svm.n_support_.repeat(1 if hasattr(svm, "classes_") else 2),
    "_probA": lambda svm: _sigmoids(svm, "probA_"),
    "_probB": lambda svm: _sigmoids(svm, "probB_"),
}
