"""The grids that suit a machine and its data. Each is unbounded, with a part to start from."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fastsvm._linear.base import LinearMachine
from fastsvm._linear.svr import LinearSVR
from fastsvm._machines.neighbours import KernelNeighborsClassifier
from fastsvm._machines.ridge import KernelRidge, KernelRidgeCV
from fastsvm._svm.svc import NuSVC
from fastsvm._svm.svr import SVR, Regressor
from fastsvm._targets import (
    MAX_LABELS,
    check_class_weight,
    check_labels,
    check_sample_weight,
    check_targets,
)
from fastsvm.kernels._resolve import form_of
from fastsvm.model_selection._nus import Nus, three_digits
from fastsvm.model_selection._scales import (
    Knob,
    kernel_knobs,
    rounded,
    sample_of,
    spread_of,
    typical,
)
from fastsvm.model_selection._wrappers import FitArguments

Params = dict[str, Any]

_NEIGHBOURS = 1, 3, 5, 9, 15, 25, 45, 75, 125, 225, 375, 625, 1125, 1875, 3125
_WIDTHS, _NUS = range(6), range(-2, 6)
_WIDEST = -2.5  # the step of the first width: a kernel of exp(-1 / 32) at the typical distance

_LINEAR = 5  # the step of strength at which the first width's linear term begins to count
_FARTHEST = 6  # steps of width; beyond, the penalty nears the rounding of the kernel's values

# Rows times the factor by which C may pass its start. A fit's cost grows with both, and at this
# product the hardest costs about as much as all the starting ones.
_MOST_HARDNESS = 40_000


class Grid(NamedTuple):
    """`at` takes a step along each axis, and gives a candidate, or None where there is none."""

    names: list[str]
    start: list[range]
    at: Callable[..., Params | None]
    far: tuple[tuple[int, ...], ...] = ()  # points that are tried with the start
    is_continuous: bool = False  # whether it has candidates between its steps


class Axis(NamedTuple):
    """Parameters that take their steps together."""

    knobs: list[Knob]
    start: range
    offset: float = 0.0

    def at(self, step: float) -> Params:
        return {knob.name: knob.at(step + self.offset) for knob in self.knobs}


def _product(axes: list[Axis]) -> Grid:
    values = [cache(axis.at) for axis in axes]  # equal lists must be one object, to share a kernel

    def at(*steps: float) -> Params:
        parts = (own(step) for own, step in zip(values, steps, strict=True))
        return {name: value for part in parts for name, value in part.items()}

    names = [knob.name for axis in axes for knob in axis.knobs]
    return Grid(names, [axis.start for axis in axes], at, is_continuous=True)


def _strength(machine: Any, sample: Any, problems: list[FitArguments], unit: float) -> Axis:
    """C or alpha, from what underfits the coarsest feature to what lets the finest count."""
    is_linear = isinstance(machine, LinearMachine)
    whole, finest = spread_of(SVR(kernel="linear") if is_linear else machine, sample)
    if is_linear and getattr(machine, "penalty", None) == "l1":  # which follows |w|, not its square
        whole, finest = math.sqrt(whole), math.sqrt(finest)
    if is_linear and machine.loss == "squared_epsilon_insensitive":  # in the penalty's own units
        unit = 1.0
    weights = check_sample_weight(problems[0].weights, len(problems[0].y))
    if getattr(machine, "class_weight", None) is not None:
        classes, labels = check_labels(problems[0].y, len(weights), fewest=1, most=MAX_LABELS)
        factors = check_class_weight(machine.class_weight, classes, labels, weights)
        weights = weights * factors[labels]
    size = whole * rounded(weights[weights > 0].mean() if weights.any() else 0)
    steps = 6 if isinstance(machine, Regressor | LinearSVR) else 7
    start = range(max(steps, math.ceil(math.log(whole / finest, 4)) + 1))
    if isinstance(machine, KernelRidge | KernelRidgeCV):
        return Axis([Knob("alpha", 16 * size, -1)], range(max(8, len(start))))
    return Axis([Knob("C", unit / size / 8)], start)


def _jumps(machine: Any, sample: Any, strength: Axis, rows: int) -> list[tuple[int, int]]:
    """Steps of width and strength, far along the ridge of wider kernels and weaker penalties.

    A wide kernel is nearly linear, so there a feature in small units can count. The scores on the
    way are flat, and would end a climb. An SVM goes only as far as its fits stay affordable.
    """
    if form_of(machine.kernel) != "vectors":
        return []
    try:
        whole, finest = spread_of(SVR(kernel="linear"), sample)
    except ValueError:  # the products overflow
        return []
    depth = math.ceil(math.log(whole / finest, 4)) + _LINEAR - strength.start[-1]
    if not isinstance(machine, KernelRidge | KernelRidgeCV):
        depth = min(depth, math.floor(math.log(_MOST_HARDNESS / rows, 4)))
    return [(-step, strength.start[-1] + 2 * step) for step in range(min(depth, _FARTHEST), 1, -2)]


def _deviation(problems: list[FitArguments]) -> float:
    """The targets' standard deviation if they are normal, from a median, which ignores outliers."""
    deviations = []
    for _, y, weights in problems:
        targets = check_targets(y, len(y))[check_sample_weight(weights, len(y)) > 0]
        deviations.append(typical(np.abs(targets - np.median(targets))))
    return 1.5 * typical(np.array(deviations))


def _neighbours(widths: Axis, fewest_rows: int) -> Grid:
    counts, kernels = [count for count in _NEIGHBOURS if count <= fewest_rows], _product([widths])

    def at(width: int, step: int) -> Params | None:
        known = 0 <= step < len(counts)
        return {**(kernels.at(width) or {}), "n_neighbors": counts[step]} if known else None

    return Grid([*kernels.names, "n_neighbors"], [widths.start, range(7)], at)


def _by_nu(nus: Nus, widths: Axis, strength: Axis) -> Grid:
    """The odds of nu among the feasible values halve at each step, down to the last with a margin.

    That is the nu of a large C, and past the starting steps, of a few larger ones.
    """
    kernel_at, deepest = cache(widths.at), math.floor(math.log(_MOST_HARDNESS / nus.rows, 4))

    @cache
    def least(width: int, beyond: int) -> float:
        flatness = max(len(widths.start) // 2 - width, 0)  # a wide kernel needs a larger C
        C = strength.at(strength.start[-2] + flatness + beyond)["C"]
        try:
            return nus.least(kernel_at(width), C)
        except ValueError:  # the kernel overflows
            return math.inf

    def at(width: int, step: int) -> Params | None:
        floor = least(width, max(min(step - _NUS[-1], deepest), 0))
        nu = max(three_digits(nus.largest / (1 + 2.0**step)), floor)
        if floor >= nus.largest and (width, step) == (widths.start[-1], _NUS[0]):
            nu = three_digits(0.9 * nus.largest)  # there may be no better one, so this is tried
        return {**kernel_at(width), "nu": nu} if nu < nus.largest else None

    return Grid([*(knob.name for knob in widths.knobs), "nu"], [widths.start, _NUS], at)


def _with_alphas(widths: Axis, strength: Axis, jumps: list[tuple[int, int]]) -> Grid:
    """Ridge's own leave-one-out chooses among any number of alphas for the price of one."""
    steps = range(-4, max([strength.start.stop + 6, *(step + 1 for _, step in jumps)]))
    alphas = Knob("alphas", tuple(strength.at(step)["alpha"] for step in steps), 0)
    far = tuple((width, 0) for width, _ in jumps)
    return _product([widths, Axis([alphas], range(1))])._replace(far=far)


def _around_given(machine: Any, axes: list[Axis]) -> Grid:
    """A grid that starts at the machine's own values, along the axes where those are numbers."""
    given = machine.get_params()

    def is_number(knob: Knob) -> bool:
        return isinstance(value := given.get(knob.name), Real) and 0 < float(value) < math.inf

    moved = [
        [knob._replace(centre=given[knob.name]) for knob in axis.knobs if is_number(knob)]
        for axis in axes
    ]
    return _product([Axis(knobs, range(1)) for knobs in moved if knobs])


def grids_for(
    machine: Any,
    problems: list[FitArguments],
    of_folds: Callable[[], list[FitArguments]],
    kept: Collection[str],
) -> list[Grid]:
    """First the one around the machine as given, and last the one that follows the data.

    `problems` are what it gets from all the rows. The parameters in `kept` stay as they are.
    """
    sample = sample_of(machine, problems[0])
    knobs = kernel_knobs(machine, sample)
    has_width = any(knob.power for knob in knobs)
    widths = Axis(knobs, _WIDTHS, _WIDEST) if has_width else Axis(knobs, range(1))
    if isinstance(machine, KernelNeighborsClassifier):
        fewest = min(len(problem.y) for problem in problems + of_folds())
        given = [_around_given(machine, [])] * (machine.n_neighbors <= fewest)
        return [*given, _neighbours(Axis(knobs, range(1)), fewest)]

    unit = _deviation(problems) if isinstance(machine, Regressor | LinearSVR) else 1.0
    centred = clone(machine).set_params(**clone(Axis(knobs, range(1)).at(0), safe=False))
    strength = _strength(centred, sample, problems, unit)
    if isinstance(machine, NuSVC):
        nus = Nus(machine, problems + of_folds())
        return [_around_given(machine, []), _by_nu(nus, widths, strength)]
    jumps = _jumps(machine, sample, strength, len(problems[0].y)) if has_width else []
    if isinstance(machine, KernelRidgeCV):
        return [_around_given(machine, [widths]), _with_alphas(widths, strength, jumps)]

    has_tube = isinstance(machine, SVR | LinearSVR) and "epsilon" not in kept
    tube = [Axis([Knob("epsilon", unit / 8)], range(1))] * has_tube
    grids = [_around_given(machine, [widths, *tube, strength])]
    if knobs and not isinstance(machine.kernel, str):  # its parts may be in careful balance
        with suppress(ValueError):  # it overflows
            grids.append(_product([*tube, _strength(machine, sample, problems, unit)]))
    far = tuple((width, *[0] * has_tube, step) for width, step in jumps)
    return [*grids, _product([widths, *tube, strength])._replace(far=far)]
