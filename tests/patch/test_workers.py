import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import BatchedCalls
from sklearn.model_selection import cross_validate
from sklearn.svm import SVC

import fastsvm
from tests.samples import blobs

# As text, since a worker cannot import a test's module by the name that pytest gave it.
MAKER = "type(__import__('sklearn.svm').svm.SVC()).__module__.partition('.')[0]"


@pytest.fixture(scope="module", autouse=True)
def pool_closed_afterwards():
    yield
    get_reusable_executor(reuse=True).shutdown()


def makers(**options):
    """Of an SVC in joblib's workers, and those workers."""
    task = delayed(eval)(f"{MAKER}, __import__('os').getpid()")
    found, workers = zip(*Parallel(2, **options)([task] * 8), strict=True)
    return {*found}, {*workers}


def test_a_running_pool_follows_the_patch_on_and_off():
    found, _ = makers()
    pool = {child.pid for child in multiprocessing.active_children()}
    assert found == {"sklearn"}
    for switch, expected in (
        (fastsvm.patch_sklearn, "fastsvm"),
        (fastsvm.unpatch_sklearn, "sklearn"),
    ):
        switch()
        found, workers = makers()
        assert found == {expected}
        assert workers <= pool


def test_a_task_that_fails_leaves_its_worker_unpatched(patched):
    stored = pickle.dumps(BatchedCalls([delayed(divmod)(1, 0)], "threading"))
    fastsvm.unpatch_sklearn()
    batch = pickle.loads(stored)
    assert type(SVC()) is fastsvm.SVC
    with pytest.raises(ZeroDivisionError):
        batch()
    assert type(SVC()) is SVC


def test_a_worker_without_fastsvm_still_does_its_task(patched):
    stored = pickle.dumps(BatchedCalls([delayed(divmod)(7, 2)], "threading"))
    code = """
import pickle, sys
sys.modules["fastsvm"] = None
print(*pickle.load(sys.stdin.buffer)())
"""
    done = subprocess.run([sys.executable, "-c", code], input=stored, capture_output=True)
    assert done.stdout.strip() == b"(3, 1)", done.stderr


def test_cross_validation_in_workers_fits_ours(patched):
    def is_known(model, X, y):
        return float(isinstance(model, SVC))

    found = cross_validate(SVC(), *blobs(), scoring=is_known, n_jobs=2, return_estimator=True)
    assert found["test_score"].all()
    assert all(model.certificate_.converged for model in found["estimator"])


def test_threads_are_patched(patched):
    assert makers(backend="threading") == ({"fastsvm"}, {os.getpid()})


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_joblibs_multiprocessing_back_end_is_patched(patched):
    assert makers(backend="multiprocessing")[0] == {"fastsvm"}


@pytest.mark.slow
def test_a_workers_own_workers_are_patched(patched):
    def nested():
        return Parallel(2, backend="loky")([delayed(eval)(MAKER)] * 2)

    assert Parallel(2)([delayed(nested)()]) == [["fastsvm"] * 2]


@pytest.mark.slow
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_new_process_is_patched_only_while_its_parent_is(method):
    for switch, expected in (
        (fastsvm.patch_sklearn, "fastsvm"),
        (fastsvm.unpatch_sklearn, "sklearn"),
    ):
        switch()
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            assert pool.submit(eval, MAKER).result() == expected


def test_other_programs_are_left_alone():
    environment = dict(os.environ)
    fastsvm.patch_sklearn()
    assert os.environ == environment
    code = "import sys; sys.exit('fastsvm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_child_finds_fastsvm_where_only_its_parents_path_has_it():
    code = f"""
import multiprocessing, sys
sys.path.append({str(Path(fastsvm.__file__).parents[1])!r})
import fastsvm
fastsvm.patch_sklearn()
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply_async(eval, ["bool(__import__('fastsvm._patch')._patch._CHANGES)"]).get(60))
"""
    done = subprocess.run([sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
