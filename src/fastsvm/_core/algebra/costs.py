"""What BLAS, LAPACK and Python cost, in the cycles of `Gram.value_cycles`. Only ratios matter."""

FLOP = 1 / 12  # in a blocked factorisation or product
EIGEN_FLOP = 5 * FLOP  # in a reduction to tridiagonal form
READ, WRITE = 1.5, 4  # a value in main memory
MULTIPLY = 0.25  # a computed kernel value times one more vector
# Estimates for a GPU: as MULTIPLY; a pass's launches and waits; a vector's entry, there and back.
DEVICE_MULTIPLY, DEVICE_PASS, DEVICE_ENTRY = MULTIPLY / 200, 1e5, 6
NYSTROM_ENTRY = 80  # an entry of a new block, in products with itself and passes over it
LANCZOS_STEP = 3e5  # Python's part in one step of ARPACK
CG_SET_UP = 2e7  # a preconditioner's first block, and its factorisation
WORTH_HOLDING = 10  # a kernel value that costs this is stored, as in the solver's cache
WORTH_LOBPCG = 2e7  # a pass that costs this outweighs LOBPCG's own work
