"""scikit-learn's classes stay in their places, and only what calling them gives is changed.

So nothing that names a class is disturbed: a pickle, a subclass that relies on private methods, a
library's table of types. And a module that imported one before the patch is patched too.
"""

import copyreg
from functools import partial, wraps
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar

from fastsvm._patch.changes import Changes
from fastsvm._patch.private import PRIVATE

HOMES = {
    "sklearn.svm": ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"],
    "sklearn.kernel_ridge": ["KernelRidge"],
    "sklearn.decomposition": ["KernelPCA"],
}


def build_theirs(kind: Any, parameters: dict[str, Any]) -> Any:
    """scikit-learn's own estimator, even under the patch, which takes only blank objects."""
    estimator = object.__new__(kind)
    vars(estimator).update(parameters)
    kind.__init__(estimator, **parameters)
    return estimator


class _Namesake:
    """A base of each of our classes during the patch, by which `isinstance` takes it for theirs."""

    _ours: ClassVar[type]
    _theirs: ClassVar[type]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._theirs if type(self) is self._ours else type(self)

    def __dir__(self) -> set[str]:
        """Python lists the attributes of `__class__`, which lack those that only we have."""
        return {*super().__dir__(), *({*dir(type(self))} - {*dir(self._theirs)})}

    # A notebook's diagram finds its link and its help through `__class__`, and must show ours.
    @property
    def _doc_link_module(self) -> str:
        return "sklearn" if type(self) is self._ours else "fastsvm"

    def _get_params_html(self, *arguments: Any, **options: Any) -> Any:
        return self._with_our_help(super()._get_params_html(*arguments, **options))  # type: ignore[misc]

    def _get_fitted_attr_html(self, *arguments: Any, **options: Any) -> Any:
        return self._with_our_help(super()._get_fitted_attr_html(*arguments, **options))  # type: ignore[misc]

    def _with_our_help(self, table: Any) -> Any:
        table.estimator_class = type(self)
        return table

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """pickle's usual form insists that `__class__` is the type. Its oldest form does not."""
        rebuild = copyreg._reconstructor  # type: ignore[attr-defined]
        return rebuild, (type(self), object, None), self.__getstate__()


def _with_crammer_singer(fit: Any, theirs: type) -> Any:
    """We lack that method, so scikit-learn finds the hyperplanes. A search may set it late."""

    @wraps(fit)
    def either(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        if not (isinstance(self.multi_class, str) and self.multi_class == "crammer_singer"):
            return fit(self, X, y, sample_weight)
        names = theirs._get_param_names()  # type: ignore[attr-defined]
        fitted = build_theirs(theirs, {name: getattr(self, name) for name in names})
        fitted.fit(X, y, sample_weight)
        self._forget_fit()
        vars(self).update({name: held for name, held in vars(fitted).items() if name[-1] == "_"})
        self._certify({})
        return self

    return either


def _redirect(changes: Changes, theirs: Any, ours: Any) -> None:
    original = theirs.__init__

    # Loading or copying an object never calls `__init__`, so those keep their class.
    @wraps(original)
    def become_ours(self: Any, *arguments: Any, **parameters: Any) -> None:
        if type(self) is theirs and not vars(self):
            self.__class__ = ours
            ours.__init__(self, *arguments, **parameters)
        else:
            original(self, *arguments, **parameters)

    members = {"_ours": ours, "_theirs": theirs}
    if hasattr(theirs, "_impl"):  # one of LIBSVM's machines
        members |= {name: property(read) for name, read in PRIVATE.items()}
        members["_impl"] = theirs._impl
    if hasattr(ours, "multi_class"):
        members["fit"] = _with_crammer_singer(ours.fit, theirs)
    bases = [base for base in ours.__bases__ if not issubclass(base, _Namesake)]  # after a reload
    changes.replace(ours, "__bases__", (type("Namesake", (_Namesake,), members), *bases))
    changes.replace(theirs, "__init__", become_ours)


def _patch_module(changes: Changes, module: ModuleType) -> None:
    for name in HOMES[module.__name__]:
        _redirect(changes, getattr(module, name), getattr(import_module("fastsvm"), name))


def patch(changes: Changes) -> None:
    for home in HOMES:
        changes.when_imported(home, partial(_patch_module, changes))
