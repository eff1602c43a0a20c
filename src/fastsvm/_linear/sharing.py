"""Many fits on one training set, for the folds of a search."""

from collections.abc import Callable
from copy import copy
from typing import Any

from fastsvm._core.linear import LinearFit, LinearStart, solve_as_from_nothing
from fastsvm._linear.base import LinearMachine


class LinearFold:
    """Checks the rows once, for estimators of one class."""

    def __init__(self, machine: LinearMachine, X: Any, y: Any, weights: Any) -> None:
        prepared = copy(machine)
        self._data = prepared._prepare(X, y, weights)
        prepared._check_finite(self._data.rows)
        self._learned = {key: held for key, held in vars(prepared).items() if key[-1] == "_"}

    def fit(
        self,
        machine: LinearMachine,
        start: LinearStart | None,
        threads: int,
        poll: Callable[[float], None] | None,
    ) -> tuple[LinearMachine, LinearFit, str]:
        """A fitted copy, its fit as a value, and any warning."""
        machine = copy(machine)
        machine._check_parameters()
        machine.__dict__.update(self._learned)
        settings, task = machine._settings(threads, poll), machine._formulate(self._data)
        found = solve_as_from_nothing(task, settings, start)
        return machine, found, machine._keep_fit(task, found)
