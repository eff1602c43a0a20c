from itertools import combinations
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import loguniform
from sklearn import model_selection, svm
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVDD, SVR, KernelNeighborsClassifier, OneClassSVM, plot
from fastsvm.io import read_model, write_model
from fastsvm.kernels import RBF, Sigmoid
from fastsvm.model_selection import GridSearchCV, KFold, LeavePOut, RandomizedSearchCV
from fastsvm.plot import _style
from tests.oracles import kernel_matrix
from tests.processes import run_python
from tests.samples import blobs

matplotlib.use("agg")
X, Y = blobs(80, 2)
AWKWARD = ["$5 or $6", r"$\nothing$", "_hidden"]


@pytest.fixture
def ax():
    """Which must render once the test has drawn on it."""
    figure = Figure(layout="constrained")
    yield figure.subplots()
    figure.draw_without_rendering()


def marked(ax, name):
    (dots,) = (item for item in ax.collections if item.get_gid() == name)
    return dots


def lines(ax):
    sets = [item for item in ax.collections if isinstance(item, ContourSet) and not item.filled]
    return {item.levels[0]: item.get_paths()[0].vertices for item in sets}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("scales", [False, True])
def test_the_boundary_margins_vectors_and_slack_are_the_models(scales, ax):
    machine = SVC(gamma=0.5)
    model = (make_pipeline(StandardScaler(), machine) if scales else machine).fit(X, Y)
    assert plot.decision_boundary(model, X, Y, ax=ax) is ax
    assert lines(ax).keys() == {-1, 0, 1}
    for level, points in lines(ax).items():
        assert_allclose(model.decision_function(points), -level, atol=1e-2)
    assert_array_equal(marked(ax, "support").get_offsets(), X[machine.support_])
    slack = 1 - (2 * Y - 1) * model.decision_function(X)
    assert_array_equal(marked(ax, "slack").get_offsets(), X[slack > 1e-3])
    assert_array_equal(marked(ax, "slack").get_sizes().argsort(), slack[slack > 1e-3].argsort())


def test_other_rows_behind_a_step_are_not_taken_for_support_vectors(ax):
    model = make_pipeline(StandardScaler(), SVC()).fit(X[::2], Y[::2])
    assert "support vector" not in legend(plot.decision_boundary(model, X[1::2], Y[1::2], ax=ax))


@pytest.mark.parametrize("make", [OneClassSVM, SVDD])
def test_one_class(make, ax):
    plot.decision_boundary(model := make(nu=0.2).fit(X), X, ax=ax)
    assert_allclose(model.decision_function(lines(ax)[0]), 0, atol=1e-2)
    assert_array_equal(marked(ax, "slack").get_offsets(), X[model.decision_function(X) < -1e-3])
    assert legend(ax) == ["inside", "outside", "support vector", "slack"]


def test_labels_and_columns_show_as_typed(ax):
    rows, y = blobs(90, 2, 3)
    rows, y = pd.DataFrame(rows, columns=AWKWARD[:2]), np.array(AWKWARD)[y]
    plot.decision_boundary(GridSearchCV(SVC(), {"C": [1]}).fit(rows, y), rows, y, ax=ax)
    assert legend(ax) == [*AWKWARD, "margin", "support vector", "slack"]
    assert [ax.get_xlabel(), ax.get_ylabel()] == AWKWARD[:2]


def test_other_models_and_rows(ax, tmp_path):
    write_model(tmp_path / "model", SVC().fit(X, Y))
    plot.decision_boundary(read_model(tmp_path / "model"), sparse.csr_array(X), Y, ax=ax)
    assert legend(ax) == ["0", "1", "margin", "support vector", "slack"]
    plot.decision_boundary(KernelNeighborsClassifier().fit(X, Y), X, ax=ax)
    assert legend(ax) == ["0", "1"]


@pytest.mark.parametrize("make", [GridSearchCV, model_selection.GridSearchCV])
def test_the_heat_map_holds_the_scores_and_outlines_the_best(make, ax):
    search = make(SVC(), {"C": [10, 0.01, 1], "gamma": [0.1, 50]}).fit(X, Y)
    assert plot.search(search, ax=ax) is ax
    table = search.cv_results_["mean_test_score"].reshape(3, 2)[[1, 2, 0]]
    assert_array_equal(ax.images[0].get_array(), table)
    column, row = np.add(ax.patches[0].get_xy(), 0.5).astype(int)
    assert search.best_params_ == {"C": [0.01, 1, 10][row], "gamma": [0.1, 50][column]}
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.01", "1", "10"]


def test_a_third_parameter_is_maximised_over_and_named(ax):
    grid = {"C": [1, 2, 3], "gamma": [1, 2, 3], "kernel": ["rbf", "poly"]}
    plot.search(search := GridSearchCV(SVC(), grid).fit(X, Y), ax=ax)
    scores = search.cv_results_["mean_test_score"].reshape(3, 3, 2)
    assert_array_equal(ax.images[0].get_array(), scores.max(axis=2))
    assert ax.get_title() == "best over kernel"


def test_widths_that_move_together_take_one_axis(ax):
    search = GridSearchCV(SVC(kernel=RBF(1).on(0) + RBF(1).on(1)), cv=2).fit(*blobs(40))
    plot.search(search, ax=ax)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("C", "kernel__k1__kernel__gamma")


def collide(texts):
    boxes = [text.get_window_extent() for text in texts if text.get_visible() and text.get_text()]
    return any(one.overlaps(other) for one, other in combinations(boxes, 2))


def searched(grid):
    """A search's results, with scores as wide as any that are written."""
    params = list(model_selection.ParameterGrid(grid))
    scores = -1e7 * np.random.default_rng(0).uniform(1, 2, len(params))
    results = {"params": params, "mean_test_score": scores}
    return SimpleNamespace(cv_results_=results, refit=True, scoring=None)


@pytest.mark.parametrize("size", [(4, 2.6), (6.4, 4.8), (12, 3)])
@pytest.mark.parametrize(
    "grid",
    [
        {"C": [1, 10], "gamma": [0.1, 1, 10]},
        {"C": np.geomspace(1e-3, 1e4, 10), "gamma": np.geomspace(1e-5, 3, 10)},
        {"C": np.geomspace(1e-3, 1e4, 60), "gamma": np.geomspace(1e-5, 3, 70)},
        {"C": np.geomspace(1e-3, 1e4, 40)},
        {"C": [1, 2], "kernel": [RBF(1 / k) + 2 * Sigmoid(1 / k) for k in range(3, 9)]},
    ],
)
def test_a_heat_maps_labels_never_collide_even_after_resizing(grid, size):
    ax = plot.search(search := searched(grid), ax=Figure(layout="constrained").subplots())
    ax.figure.set_size_inches(size)
    ax.figure.draw_without_rendering()
    assert not collide([*ax.texts, *ax.get_xticklabels(), *ax.get_yticklabels()])
    best = search.cv_results_["params"][search.cv_results_["mean_test_score"].argmax()]
    axis = ax.xaxis if ax.get_xlabel() == "C" else ax.yaxis
    assert f"{best['C']:.4g}" in [each.get_text() for each in axis.get_ticklabels()]


@pytest.mark.parametrize(
    "values",
    [
        [RBF(1) + weight * Sigmoid(gamma=2, coef0=1) for weight in (0.1, 0.5, 2)],
        [{0: 1, 1: 1, 2: weight, 3: 1, 4: 1, 5: 1, 6: 1} for weight in (2, 5, 10)],
        [f"{'a' * 30}{middle}{'b' * 30}" for middle in "xyz"],
        [0.10001, 0.10002, 0.10003],
    ],
)
def test_different_values_get_different_short_labels(values, ax):
    plot.search(searched({"C": [1, 10], "other": values}), ax=ax)
    axis = ax.xaxis if ax.get_xlabel() == "other" else ax.yaxis
    labels = {label.get_text() for label in axis.get_ticklabels()}
    assert len(labels) == 3
    assert max(map(len, labels)) <= (12 if axis is ax.xaxis else 27)


def test_two_sampled_parameters_both_get_an_axis(ax):
    space = {"C": loguniform(0.1, 10), "gamma": loguniform(0.1, 10)}
    plot.search(RandomizedSearchCV(SVC(), space, cv=2).fit(X, Y), ax=ax)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("C", "gamma")


def test_a_heat_map_with_room_has_all_its_labels(ax):
    plot.search(searched({"C": np.geomspace(1, 1e7, 8), "gamma": [0.1, 1, 2, 3, 4, 5]}), ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_visible() for text in ax.texts] == [True] * 48
    assert not collide(ax.texts)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.1", *"12345"]


@pytest.mark.parametrize("model", [SVC(), svm.SVC()], ids=["ours", "theirs"])
def test_the_boundary_shows_above_5000_overlapping_rows(model):
    rows, y = make_moons(5000, noise=0.4, random_state=0)
    canvas = FigureCanvasAgg(Figure(dpi=200))
    ax = plot.decision_boundary(model.fit(rows, y), rows, y, ax=canvas.figure.subplots())
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]
    crowded = (line := lines(ax)[0])[(np.abs(line - rows.mean(axis=0)) < 0.8).all(axis=1)]
    columns, heights = ax.transData.transform(crowded).astype(int).T
    assert len(crowded) > 50
    assert (pixels[heights, columns] < 60).all()
    around = [pixels[h - 5 : h + 6, c - 5 : c + 6] for h, c in zip(heights, columns, strict=True)]
    assert all((patch.min(axis=2) > 200).any() for patch in around)


def test_no_class_of_a_crowd_is_drawn_last(ax):
    rows, y = make_moons(1000, noise=0.3, shuffle=False, random_state=0)
    dots = marked(plot.decision_boundary(SVC().fit(rows, y), rows, y, ax=ax), "rows")
    is_blue = (dots.get_facecolors() == to_rgba(_style.BLUE)).all(axis=1)
    assert_array_equal(np.sort(dots.get_offsets()[is_blue], axis=0), np.sort(rows[y == 0], axis=0))
    assert 0.3 < is_blue[-100:].mean() < 0.7


def test_the_legend_can_be_left_out(ax):
    assert plot.decision_boundary(SVC().fit(X, Y), X, Y, ax=ax, legend=False).get_legend() is None
    assert plot.folds(3, X, ax=ax, legend=False).get_legend() is None


def test_the_spectrum_sets_negative_eigenvalues_apart(ax):
    assert plot.spectrum(Sigmoid(gamma=1, coef0=1), X, ax=ax) is ax
    drawn = np.concatenate([dots.get_offsets()[:, 1] for dots in ax.collections])
    assert_allclose(drawn, np.linalg.eigvalsh(np.tanh(X @ X.T + 1))[::-1], atol=1e-10)
    assert legend(ax)[-1].endswith("negative")
    for kernel, rows in (RBF(), X), ("precomputed", kernel_matrix("rbf", X, X)), ("linear", 0 * X):
        assert "negative" not in str(legend(plot.spectrum(kernel, rows, ax=ax)))


def test_the_map_of_folds_is_the_splits(ax):
    cv, y = KFold(4), np.array(AWKWARD)[Y]
    assert plot.folds(cv, X, y, ax=ax) is ax
    for band, (_, test) in zip(ax.images[0].get_array(), cv.split(X, y), strict=False):
        assert_array_equal(np.flatnonzero((band == to_rgba(_style.INK)).all(axis=1)), np.sort(test))
    assert legend(ax) == ["train", "test", *AWKWARD[:2]]
    assert "first 50" in plot.folds(LeavePOut(2), X, groups=np.arange(80) // 2, ax=ax).get_ylabel()


def test_without_axes_it_makes_its_own():
    assert plot.folds(3, X).figure is pyplot.gcf()
    pyplot.close("all")


def test_what_cannot_be_drawn_is_refused(ax):
    with pytest.raises(ValueError, match="needs 2 features, and X has 4"):
        plot.decision_boundary(SVC().fit(*blobs()), *blobs(), ax=ax)
    with pytest.raises(ValueError, match="neither a classifier"):
        plot.decision_boundary(SVR().fit(X, Y), X, Y, ax=ax)
    with pytest.raises(ValueError, match="Pass a fitted search"):
        plot.search(GridSearchCV(SVC()), ax=ax)


def test_without_matplotlib_only_drawing_fails():
    code = (
        "import sys; sys.modules['matplotlib'] = None; from fastsvm import *; plot.folds(2, [1, 2])"
    )
    assert "Pictures need matplotlib" in run_python(code, check=False).stderr
