"""Linear systems and eigenproblems in a kernel matrix, for ridge regression and PCA."""
