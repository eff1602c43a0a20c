import os
import pickle

import pytest
from numpy.testing import assert_allclose

from fastsvm import SVC, _native, show_config
from tests.processes import run_python
from tests.samples import blobs


@pytest.mark.numerical
def test_the_fastest_runs_unless_one_is_forced(capsys):
    show_config()
    expected = os.environ.get("FASTSVM_ISA") or _native.ISAS[0]
    assert f"instruction set: {expected}\n" in capsys.readouterr().out
    assert _native.ISAS[-1] == "baseline"


def test_forcing_one_that_cannot_run_is_an_error():
    process = run_python("", check=False, FASTSVM_ISA="mmx")
    assert "ValueError: FASTSVM_ISA is 'mmx'" in process.stderr


def test_a_model_stored_under_baseline_predicts_the_same_here(tmp_path):
    path = tmp_path / "model.pickle"
    run_python(
        f"""
        import pickle
        model = SVC().fit(*blobs())
        pickle.dump((model, model.decision_function(blobs()[0])), open({str(path)!r}, "wb"))
        """,
        FASTSVM_ISA="baseline",
    )
    model, values = pickle.loads(path.read_bytes())
    assert isinstance(model, SVC)
    assert_allclose(model.decision_function(blobs()[0]), values, atol=1e-12)
