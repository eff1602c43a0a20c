"""scikit-learn's mixins, with a `score` that takes all the arrays that `fit` does."""

from typing import Any

from sklearn import base

from fastsvm._dlpack import on_host


class ClassifierMixin(base.ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on some rows, by their weights."""
        return float(super().score(X, on_host(y, "y"), on_host(sample_weight, "sample_weight")))


class RegressorMixin(base.RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R^2, of `predict` on some rows, by their weights."""
        return float(super().score(X, on_host(y, "y"), on_host(sample_weight, "sample_weight")))
