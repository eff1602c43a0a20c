"""What estimators and certificates look like in a notebook."""

import html
import inspect
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
import sklearn
from sklearn import svm
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

import fastsvm
from fastsvm import SVC, SVR, MultiOutputRegressor, OneVsRestClassifier
from fastsvm.kernels import RBF, MercerFeatures
from fastsvm.model_selection import GridSearchCV, RandomizedSearchCV
from tests.samples import blobs

X, Y = blobs(90, 2, 3)
WRAPPERS = [
    OneVsRestClassifier(SVC()),
    MultiOutputRegressor(SVR()),
    GridSearchCV(SVC(), {"C": [1]}),
    RandomizedSearchCV(SVC(), {"C": [1]}, n_iter=1),
    MercerFeatures(RBF()),
]
PLAIN = [
    each()
    for each in (getattr(fastsvm, name) for name in fastsvm.__all__)
    if inspect.isclass(each) and issubclass(each, BaseEstimator)
    if each not in map(type, WRAPPERS)
]


def helped(estimator):
    """The names that have a tooltip, and its text."""
    tips = r'class="param-doc-description"[^>]*>\s*(\w+): (.*?)</span>'
    return dict(re.findall(tips, estimator_html_repr(estimator), re.DOTALL))


needs_tooltips = pytest.mark.skipif(
    not helped(svm.SVC()), reason=f"scikit-learn {sklearn.__version__} shows no help"
)


@needs_tooltips
@pytest.mark.parametrize("estimator", PLAIN + WRAPPERS, ids=lambda each: type(each).__name__)
def test_every_parameter_has_help(estimator):
    assert helped(estimator).keys() >= estimator.get_params(deep=False).keys()


def test_the_patch_leaves_the_help_as_it_is():
    model = SVC().fit(X, Y)
    expected = helped(model)
    fastsvm.patch_sklearn()
    try:
        assert helped(model) == helped(svm.SVC().fit(X, Y)) == expected
    finally:
        fastsvm.unpatch_sklearn()


@needs_tooltips
def test_the_help_is_ours_inside_a_pipeline_too():
    tips = helped(make_pipeline(StandardScaler(), SVC()))
    assert "KKT gap" in html.unescape(tips["tol"])
    assert "max_time" in tips


@pytest.mark.parametrize("estimator", PLAIN, ids=lambda each: type(each).__name__)
def test_a_fitted_model_is_shown_with_help_on_its_attributes(estimator):
    fitted = sklearn.clone(estimator).fit(X, Y + 0.5 if is_regressor(estimator) else Y)
    assert "https://scikit-learn.org/stable/modules/" in estimator_html_repr(fitted)
    if "support_" in helped(svm.SVC().fit(X, Y)):
        attributes = {name for name in vars(fitted) if re.fullmatch("[a-zA-Z].*_", name)}
        assert helped(fitted).keys() >= attributes


def test_a_certificate_prints_its_verdict_and_its_gaps():
    certificate = SVC().fit(X, Y == 0).certificate_
    summary = r"Converged in (\d+) steps \(KKT gap (\S+), duality gap (\S+)\)"
    figures = certificate.n_iter, certificate.kkt_gap, certificate.duality_gap
    shown = re.fullmatch(summary, str(certificate)).groups()
    assert [*map(float, shown)] == pytest.approx(figures, rel=0.05)
    assert repr(pickle.loads(pickle.dumps(certificate))) == str(certificate)


def test_a_certificate_says_what_stopped_the_fit_and_how_many_parts_converged():
    assert "(3 of 3 parts converged, " in str(SVC().fit(X, Y).certificate_)
    with pytest.warns(ConvergenceWarning):
        text = str(SVC(max_iter=1).fit(X, Y).certificate_)
    assert text.startswith("Not converged: reached max_iter after 3 steps in all (")
    assert "(0 of 3 parts converged, " in text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"duality_gap": np.nan}, "no duality gap for an indefinite kernel"),
        ({"refined": True}, "coef_ refined"),
        ({"diagonal_shift": 0.25}, "diagonal raised by 0.25"),
        ({"converged": False, "status": "precision_limit"}, "reached the limit of float64"),
        ({"converged": False, "status": "max_time"}, "reached max_time"),
    ],
)
def test_a_certificate_says_when_it_proves_something_else(changes, words):
    certificate = SVC().fit(X, Y == 0).certificate_
    assert words not in str(certificate)
    assert words in str(replace(certificate, columns=None, **changes))
