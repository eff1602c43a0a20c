"""A fit's warning that it did not converge, which a search takes without touching the filters."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sklearn.exceptions import ConvergenceWarning

_TAKEN: ContextVar[list[str] | None] = ContextVar("taken", default=None)


def warn(message: str, stacklevel: int) -> None:
    if (taken := _TAKEN.get()) is None:
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)
    else:
        taken.append(message)


@contextmanager
def collected(messages: list[str]) -> Iterator[None]:
    """Meanwhile this thread's warnings go to the list."""
    token = _TAKEN.set(messages)
    try:
        yield
    finally:
        _TAKEN.reset(token)
