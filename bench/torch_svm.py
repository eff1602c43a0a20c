"""A baseline on a GPU: the classifier with the RBF kernel, as plain PyTorch would have it.

Like cuML and ThunderSVM, it computes float32 kernel rows by matrix products, takes working sets of
1,024 of which half are new, and fits class pairs one by one. It has no cache, shrinking or
certificate. Unlike them, it takes a working set's steps on the host, in NumPy.
"""

from importlib import import_module
from itertools import combinations
from typing import Any, Self

import numpy as np

SET_SIZE, TOL = 1024, 1e-3
GAP_SHARE = 0.1  # to which a working set is solved
TILE_VALUES = 2**28  # a gigabyte


def _smo(K: Any, state: Any, tol: float) -> Any:
    """Second-order SMO (Fan, Chen and Lin, 2005), to the working set's new coefficients."""
    beta, gradient, lower, upper = state
    while True:
        i = np.where(beta < upper, gradient, -np.inf).argmax()
        slopes = np.where(beta > lower, gradient[i] - gradient, 0).clip(0)
        if slopes.max() <= tol:
            return beta
        curvatures = np.maximum(2 - 2 * K[i], 1e-6)
        j = (slopes**2 / curvatures).argmax()
        step = min(slopes[j] / curvatures[j], upper[i] - beta[i], beta[j] - lower[j])
        beta[i], beta[j] = min(beta[i] + step, upper[i]), max(beta[j] - step, lower[j])
        gradient -= step * (K[i] - K[j])


class SVC:
    def __init__(self, C: float, gamma: float, device: str = "cuda") -> None:
        self.C, self.gamma, self.device = C, gamma, device
        self.torch = import_module("torch")

    def _kernel(self, A: Any, B: Any) -> Any:
        squares = self.torch.addmm(A.square().sum(1, keepdim=True), A, B.T, alpha=-2)
        return squares.add_(B.square().sum(1)).mul_(-self.gamma).exp_()

    def _product(self, A: Any, B: Any, coefficients: Any) -> Any:
        parts = A.split(max(TILE_VALUES // len(B), 1))
        return self.torch.cat([self._kernel(part, B) @ coefficients for part in parts])

    def _solve(self, X: Any, y: Any) -> tuple[Any, float]:
        """The coefficients and the intercept, for labels of 1 and -1."""
        torch, lower, upper = self.torch, (self.C * y).clamp(max=0), (self.C * y).clamp(min=0)
        beta, gradient = torch.zeros_like(y), y.clone()
        last, count = y[:0].long(), min(SET_SIZE // 4, len(y))
        while True:
            up = gradient.where(beta < upper, -np.inf).topk(count)
            low = gradient.where(beta > lower, np.inf).topk(count, largest=False)
            most, least = up.values[0].item(), low.values[0].item()
            if most - least <= TOL:
                return beta, (most + least) / 2
            new = torch.cat([up.indices, low.indices])
            chosen, last = torch.cat([new, last]).unique(), new
            state = torch.stack([part[chosen] for part in (beta, gradient, lower, upper)])
            block, tol = (
                self._kernel(X[chosen], X[chosen]),
                max(GAP_SHARE * (most - least), TOL / 2),
            )
            moved = y.new_tensor(_smo(block.cpu().numpy(), state.cpu().numpy(), tol))
            gradient -= self._product(X, X[chosen], (moved - beta[chosen]).float())
            beta[chosen] = moved

    def fit(self, X: Any, y: Any) -> Self:
        torch = self.torch
        self.classes_, codes = np.unique(y, return_inverse=True)
        X, labels = (torch.as_tensor(part, device=self.device) for part in (X, codes))
        self.pairs = np.array(list(combinations(range(len(self.classes_)), 2)))
        coefficients, self.intercepts = X.new_zeros(len(X), len(self.pairs)), []
        for pair, (i, j) in enumerate(self.pairs.tolist()):
            rows = ((labels == i) | (labels == j)).nonzero()[:, 0]
            beta, intercept = self._solve(X[rows], (labels[rows] == i).double() * 2 - 1)
            coefficients[rows, pair] = beta.float()
            self.intercepts.append(intercept)
        support = coefficients.any(1).nonzero()[:, 0]
        self.vectors, self.coefficients = X[support], coefficients[support]
        self.support_ = support.cpu().numpy()
        return self

    def predict(self, X: Any) -> Any:
        torch = self.torch
        values = self._product(
            torch.as_tensor(X, device=self.device), self.vectors, self.coefficients
        )
        first, second = torch.as_tensor(self.pairs.T, device=self.device)
        winners = first.where(values + values.new_tensor(self.intercepts) > 0, second)
        votes = winners.new_zeros(len(X), len(self.classes_))
        votes.scatter_add_(1, winners, torch.ones_like(winners))
        return self.classes_[votes.argmax(1).cpu().numpy()]
