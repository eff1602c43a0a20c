"""What every estimator with a `kernel` and `n_jobs` shares."""

from typing import Any, ClassVar

from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastsvm import _devices
from fastsvm import _parameters as rules
from fastsvm._estimator import Estimator
from fastsvm._native import Card
from fastsvm._resources import threads_for
from fastsvm._validation import Form, Rows, check_rows
from fastsvm.kernels import _resolve
from fastsvm.kernels._base import Kernel

DEVICE_DOC = """\
device : str, default="cpu"
    "cuda" or "cuda:1" computes the kernel on that NVIDIA GPU, and needs the `cuda` extra. Where it
    is missing, `fit` raises, and a fitted model predicts on the CPU.
"""


class KernelEstimator(Estimator):
    _bare_form: ClassVar[Form] = "container"  # of the rows that a bare callable gets
    _vector_form: ClassVar[Form] = "vectors"  # of those that a kernel on vectors gets
    kernel: Any
    kernel_: Kernel | str
    n_jobs: int | None
    device: str = "cpu"  # also of a model that was stored before this parameter

    def _check_parameters(self) -> None:
        rules.check_parameters(self, self._rules)

    def _form(self, kernel: Any) -> Form:
        form = _resolve.form_of(kernel, self._bare_form)
        return self._vector_form if form == "vectors" else form

    def _check_training_rows(self, X: Any, **options: Any) -> Rows:
        return check_rows(self, X, reset=True, form=self._form(self.kernel), **options)

    def _check_rows(self, X: Any, form: Form | None = None) -> Rows:
        if not hasattr(self, "kernel_"):  # the check itself takes a fifth of a row's prediction
            check_is_fitted(self)
        rules.check_parameters(self, self._rules, "n_jobs")
        return check_rows(self, X, reset=False, form=form or self._form(self.kernel_))

    def _threads(self, X: Rows) -> int:
        return threads_for(X.shape[0], self.n_jobs)

    def _require_device(self) -> None:
        """Begins a fit, after which `_device` finds the card."""
        if self.device != "cpu":
            _resolve.refuse_on_gpu(self.kernel, self.device)
            _devices.require(self.device)

    def _device(self) -> Card | None:
        """For the fitted kernel. None is the CPU, which also stands in for a missing device."""
        if isinstance(self.device, str) and self.device == "cpu":
            return None
        rules.check_parameters(self, self._rules, "device")
        _resolve.refuse_on_gpu(self.kernel_, self.device)
        return _devices.find(self.device)

    def __sklearn_tags__(self) -> Tags:
        return _resolve.set_tags(super().__sklearn_tags__(), self.kernel)
