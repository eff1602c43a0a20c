"""What every estimator shares: an all-or-nothing fit, and a versioned stored form."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from fastsvm import _openmp, _routing

FORMAT = 8
OLDEST_FORMAT = 5  # the first release's
COLUMNS_DOC = """\
n_features_in_ : int
    The number of columns in X, if it has columns.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The names of those columns, if X is a data frame.
"""


class Stored:
    """Pickles as its attributes and a format number, with no private object of scikit-learn's."""

    _unstored: ClassVar[tuple[str, ...]] = ()  # attributes that are derived again from the others

    def __getstate__(self) -> dict[str, Any]:
        state = {name: held for name, held in vars(self).items() if name not in self._unstored}
        state["_fastsvm_format"] = FORMAT
        if "_metadata_request" in state:
            state["_fastsvm_requests"] = _routing.requests_of(self, state.pop("_metadata_request"))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored = state.pop("_fastsvm_format", None)
        if stored not in range(OLDEST_FORMAT, FORMAT + 1):
            newer = isinstance(stored, int) and stored > FORMAT
            raise ValueError(
                f"This model was stored in format {stored}, and this fastsvm reads formats "
                f"{OLDEST_FORMAT} to {FORMAT}.{' Upgrade fastsvm to open it.' if newer else ''}"
            )
        if stored == 5:
            self._migrate_from_5(state)
        requests = state.pop("_fastsvm_requests", None)
        self.__dict__.update(state)
        if requests:
            _routing.set_requests(self, requests)

    def _migrate_from_5(self, state: dict[str, Any]) -> None:
        """Turn a state of format 5 into one of format 6, in place, before any of it is set.

        Formats 7 and 8 only add `device` and `prune`, whose defaults serve earlier models.
        A class whose state has changed extends this, and calls it through `super()`.
        """
        if "_metadata_request" in state:
            request = state.pop("_metadata_request")
            state["_fastsvm_requests"] = _routing.changed_requests(type(self), request)


class Estimator(Stored, _routing.RequestsWeights, BaseEstimator):
    _rules: ClassVar[dict[str, Any]]  # by parameter, from `with_parameters`

    # A notebook's diagram shows each parameter's help only for an estimator that links to a page.
    # fastsvm's manual is not on the web, so the link is to scikit-learn's page on the same method.
    _doc_link_module = "fastsvm"
    _doc_link_template = "https://scikit-learn.org/stable/modules/{page}.html"
    _doc_page: ClassVar[str] = "generated/sklearn.svm.{name}"

    def _doc_link_url_param_generator(self) -> dict[str, str]:
        return {"page": self._doc_page.format(name=type(self).__name__)}

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Surrounds a fit, and puts every attribute back if it raises or is interrupted."""
        before = vars(self).copy()
        try:
            with _openmp.unbound():
                yield
        except BaseException:
            self.__dict__ = before
            raise
