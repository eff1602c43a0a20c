import os
import pickle
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_features__ as FEATURES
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


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("avx2", ["AVX2", "FMA3"]),
        ("avx512", ["AVX512F", "AVX512BW"]),
        ("avx512vnni", ["AVX512BW", "AVX512VNNI"]),
        ("neon", ["ASIMD"]),
    ],
)
def test_each_one_that_numpy_finds_is_offered(name, needs):
    """A compiler's own test of the processor may say no to all, which would only cost speed."""
    if sys.platform == "darwin" and name.startswith("avx512"):
        pytest.skip("macOS enables AVX-512 only after a first use")
    assert (name in _native.ISAS) == all(FEATURES.get(need) for need in needs)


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
