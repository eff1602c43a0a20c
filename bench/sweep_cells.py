"""The sweep's cells, in sheets of every combination of a few axes, and their rows."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize, scale

from bench import cases

TEST_ROWS = 200
# The ranges of LIBSVM's grid.py. It has none for nu.
GRID_C = [2.0**power for power in range(-5, 16, 2)]
GRID_GAMMA = [2.0**power for power in range(-15, 4, 2)]
GRID_NU = [0.01, 0.03, 0.1, 0.3, 0.6]
REGRESSORS = "SVR", "NuSVR"


class Cell(NamedTuple):
    """One fit. None leaves a parameter at its default, and a real case's shape as it is."""

    source: str = "generated"  # or a case of `cases.REAL`
    estimator: str = "SVC"
    kernel: str = "rbf"
    probability: bool | None = None
    rows: int = 1000
    classes: int | None = None
    features: int | None = None
    density: float | None = None
    C: float | None = None
    gamma: float | None = None
    nu: float | None = None

    def __str__(self) -> str:
        fields = zip(self._fields[3:], self[3:], strict=True)
        return " ".join([*self[:3], *(f"{name}={value:g}" for name, value in fields if value)])

    @property
    def params(self) -> dict[str, Any]:
        names = "kernel", "probability", "C", "gamma", "nu"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


Sheet = dict[str, list[Any]]
_ORDERED = Cell._fields[4:]  # along which cells are neighbours
_COARSE = {"C": GRID_C[::2], "gamma": GRID_GAMMA[1::2]}
_KERNELS = ["linear", "poly", "sigmoid", "precomputed"]

GENERATED: dict[str, Sheet] = {
    "grid": {"features": [10], "C": GRID_C, "gamma": GRID_GAMMA},
    "regression": {"estimator": ["SVR"], "rows": [500], "features": [10], **_COARSE},
    "nu": {
        "estimator": ["NuSVC", "NuSVR", "OneClassSVM"],
        "features": [10],
        "gamma": GRID_GAMMA[1::2],
        "nu": GRID_NU,
    },
    "kernels": {
        "estimator": ["SVC", "SVR"],
        "kernel": _KERNELS,
        "rows": [500],
        "features": [10],
        "C": GRID_C[::2],
    },
    "shapes": {
        "kernel": ["rbf", "linear", "precomputed"],
        "rows": [30, 100, 300, 1000, 3000],
        "features": [2, 16, 128, 1024],
    },
    "classes": {
        "estimator": ["SVC", "NuSVC"],
        "kernel": ["rbf", "linear", "precomputed"],
        "classes": [3, 10, 30, 100, 200],
        "features": [8, 384],
    },
    "probability": {
        "probability": [True],
        "rows": [300, 1000],
        "classes": [2, 6, 20, 60],
        "features": [8, 384],
    },
    "sparse": {
        "kernel": ["rbf", "linear"],
        "classes": [2, 10, 50],
        "features": [1000, 10_000],
        "density": [0.001, 0.01, 0.1],
    },
    "vocabulary": {
        "kernel": ["rbf", "linear"],
        "rows": [100, 1000],
        "classes": [2, 20],
        "features": [100_000, 1_000_000],
        "density": [0.00005],
    },
}
REAL: dict[str, Sheet] = {
    **{name: {"source": [name], **_COARSE} for name in ("magic", "letter", "usps", "a9a")},
    "abalone": {"source": ["abalone"], "estimator": ["SVR"], **_COARSE},
    "real-nu": {"source": ["spambase", "magic", "news20"], "estimator": ["NuSVC"], "nu": GRID_NU},
    "real-kernels": {
        "source": ["spambase", "shuttle", "usps", "w8a", "news20"],
        "kernel": ["rbf", *_KERNELS],
        "rows": [300, 1500],
    },
}


def cells_of(sheet: Sheet) -> list[Cell]:
    return [Cell(**dict(zip(sheet, values, strict=True))) for values in product(*sheet.values())]


def neighbours(cell: Cell, sheet: Sheet) -> Iterator[Cell]:
    """Those one step away along one of the sheet's numeric axes."""
    for axis in sheet.keys() & _ORDERED:
        at = sheet[axis].index(getattr(cell, axis))
        for value in sheet[axis][max(at - 1, 0) : at] + sheet[axis][at + 1 : at + 2]:
            yield cell._replace(**{axis: value})


def _generate(cell: Cell) -> tuple[Any, Any]:
    """Classes of equal size that overlap, or for a regressor a smooth target with noise."""
    rng, rows = np.random.default_rng(0), cell.rows + TEST_ROWS
    classes, features = cell.classes or 2, cell.features or 2
    y = np.arange(rows) % classes
    if cell.density:
        columns = rng.integers(features, size=(rows, round(cell.density * features)))
        is_telling = rng.random(columns.shape) < 0.2
        columns = np.where(is_telling, (columns % 50 + 50 * y[:, None]) % features, columns)
        where = np.indices(columns.shape)[0].ravel(), columns.ravel()
        return normalize(sparse.csr_matrix((rng.random(columns.size), where), (rows, features))), y
    centres = 2.5 * normalize(rng.normal(size=(2 * classes, features)))
    X = scale(centres[y + classes * rng.integers(2, size=rows)] + rng.normal(size=(rows, features)))
    if cell.estimator in REGRESSORS:
        return X, scale(np.sin(X[:, 0]) + X[:, 1] * X[:, -1] / 2 + 0.3 * rng.normal(size=rows))
    return X, y


@lru_cache(maxsize=1)
def _load(cell: Cell, folder: Path | None) -> cases.Split:
    if cell.source == "generated":
        X, y = _generate(cell)
        X, y, X_test, y_test = X[: cell.rows], y[: cell.rows], X[cell.rows :], y[cell.rows :]
    else:
        X, y, X_test, y_test = cases.load(cell.source, folder, cell.rows)
        X_test, y_test = X_test[:TEST_ROWS], y_test[:TEST_ROWS]
    if cell.kernel == "precomputed":
        X, X_test = rbf_kernel(X), rbf_kernel(X_test, X)
    return cases.Split(X, y, X_test, y_test)


def load(cell: Cell, folder: Path | None) -> cases.Split:
    return _load(cell._replace(C=None, gamma=None, nu=None), folder)
