"""An ellipse is a hyperplane in the right features, and a kernel finds it without them."""

import numpy as np

from fastsvm import SVC, separability

# Points just inside and just outside 8 (x1 - 1)^2 + 50 (x2 - 2)^2 = 1.
angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
circle = np.column_stack([np.cos(angles), np.sin(angles)])
X = np.vstack([circle * 0.99, circle * 1.01]) / np.sqrt([8, 50]) + [1, 2]
outside = np.repeat([False, True], 60)

Z = np.column_stack([X[:, 0] ** 2, X[:, 0], X[:, 1] ** 2, X[:, 1]])
print("separable by a line:", separability(X, outside).separable)
print("in (x1^2, x1, x2^2, x2):", separability(Z, outside).separable)

by_map = SVC(kernel="linear", C=np.inf).fit(Z, outside)
equation = np.append(by_map.coef_, by_map.intercept_) * 8 / by_map.coef_[0, 0]
print("its equation, expected 8, -16, 50, -200, 207:", equation.round(1))

by_kernel = SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=np.inf).fit(X, outside)
print(f"through the kernel: accuracy {by_kernel.score(X, outside)}, margin {by_kernel.margin_:.2g}")
