"""Draw fastsvm's four pictures: `python examples/pictures.py pictures.png`."""

import sys
from typing import Any

from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from fastsvm import SVC, plot
from fastsvm.kernels import Sigmoid
from fastsvm.model_selection import GridSearchCV, KFold

X, y = make_moons(150, noise=0.25, shuffle=False, random_state=0)
folds = KFold(5, stratify=True)
grid = {"C": [0.1, 1, 10, 100], "gamma": [0.03, 0.1, 0.3, 1, 3]}
search = GridSearchCV(SVC(), grid, cv=folds).fit(X, y)

figure = Figure(figsize=(12, 7.5), layout="constrained")
parts: Any = figure.subfigures(2, 2)
axes = [part.subplots() for part in parts.flat]
plot.decision_boundary(search, X, y, ax=axes[0])
plot.search(search, ax=axes[1])
plot.spectrum(Sigmoid(gamma=0.5, coef0=1), X, ax=axes[2])
plot.folds(folds, X, y, ax=axes[3])
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "pictures.png", dpi=90)
