"""What every estimator shares: an all-or-nothing fit, and a versioned stored form."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator

FORMAT = 5


class Stored:
    """Pickles as its attributes and a format number."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_fastsvm_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored = state.pop("_fastsvm_format", None)
        if stored not in range(1, FORMAT + 1):
            raise ValueError(
                f"This model was stored in format {stored}, and this fastsvm reads formats up "
                f"to {FORMAT}. Upgrade fastsvm to open it."
            )
        self.__dict__.update(state)


class Estimator(Stored, BaseEstimator):
    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Puts every attribute back if the body raises or is interrupted."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
