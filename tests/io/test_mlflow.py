"""The manual's recipes, in a process of their own, as MLflow changes the one that imports it."""

import importlib.util

import pytest

from tests.manual.pages import ROOT, blocks
from tests.processes import run_python

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("mlflow"), reason="needs MLflow")


def test_both_recipes_log_a_model_that_loads_and_predicts(tmp_path):
    page = blocks(ROOT / "docs/how-to/ship.md")
    fit, (theirs, ours) = page[0].text, [block.text for block in page if block.need]
    code = f"""
import os, pathlib
os.chdir({str(tmp_path)!r})
exec({fit!r})

def requirements_of_a_model_that_works():
    assert (mlflow.pyfunc.load_model(logged.model_uri).predict(X) == model.predict(X)).all()
    found = mlflow.sklearn.load_model(logged.model_uri).predict_proba(X)
    assert np.allclose(found, model.predict_proba(X), atol=0.005)
    folder = pathlib.Path(mlflow.artifacts.download_artifacts(logged.model_uri))
    return (folder / "requirements.txt").read_text()

exec({theirs!r})
assert "fastsvm" not in requirements_of_a_model_that_works()
exec({ours!r})
assert "fastsvm" in requirements_of_a_model_that_works()
try:
    mlflow.sklearn.log_model(model, name="model")
except mlflow.MlflowException as error:
    print(error)
"""
    done = run_python(
        code,
        MLFLOW_TRACKING_URI=(tmp_path / "runs").as_uri(),
        MLFLOW_ALLOW_FILE_STORE="true",
        MLFLOW_DISABLE_TELEMETRY="true",
        DO_NOT_TRACK="true",
    )
    assert "The saved sklearn model references untrusted types" in done.stdout
