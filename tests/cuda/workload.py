"""A little of everything that the device code does, for compute-sanitizer and the real compiler.

test_compiler.py checks that it reaches every kernel, operation, layout and precision.
"""

import gc
import traceback

from fastsvm import SVC, SVR, KernelNeighborsClassifier, KernelRidge, NuSVC, _devices, _nvrtc
from fastsvm import kernels as K
from tests.cuda.fits import rows_in, wide_blobs, with_few_vectors
from tests.hard_cases.estimators import assert_right
from tests.oracles import kernel_matrix
from tests.samples import blobs

EVERY_OPERATION = (
    K.RBF(0.7) * K.Laplacian(0.3)
    + K.Matern(2.5) * K.ChiSquared(0.3)
    + K.normalize(K.exp(0.25 * K.Linear()) + K.Intersection())
    + K.Tanimoto() * K.Polynomial(2)
    + 0.01 * K.Sigmoid(0.2)
)


def fits():
    """Pairs of a model and its data. No count of rows or columns is a multiple of a tile's."""
    X, y = blobs(157, 5, classes=3)
    yield SVC(probability=True), (X, y)
    yield SVC(kernel="precomputed"), (kernel_matrix("rbf", X, X, 0.3), y)
    yield KernelRidge(kernel="rbf", solver="cg"), (X, y)
    yield KernelNeighborsClassifier(weights="distance"), (X, y)
    yield SVC(C=3), wide_blobs(141, 131, classes=3)  # tensor cores, and the cache
    yield SVC(C=3), rows_in("sparse", 141)
    for layout in "dense", "sparse":
        yield SVC(kernel="linear"), rows_in(layout, 70)
        yield SVC(kernel=EVERY_OPERATION), rows_in(layout, 70)
        yield SVC(kernel=EVERY_OPERATION, C=100, tol=1e-11), rows_in(layout, 37)
    X, y = with_few_vectors(1500)  # enough to keep the gradient on the card
    yield NuSVC(nu=0.3), (X, y)
    yield SVR(epsilon=0.4), (X[:750], y[:750])


def run(model, data):
    assert_right(model.set_params(device="cuda", n_jobs=2).fit(*data), *data)


def main():
    _nvrtc.OPTIONS += ("--generate-line-info",)
    failures = 0
    for model, data in fits():
        print(" ".join(repr(model).split()), data[0].shape, flush=True)
        try:
            run(model, data)
        except Exception:
            traceback.print_exc()
            failures += 1
    del model
    _devices._cards.clear()  # so that whatever is still on the card has leaked
    gc.collect()
    print(f"{failures} fits failed." if failures else "The workload is done.")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
