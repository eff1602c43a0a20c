"""The other machines by brute force, from whole matrices."""

import numpy as np

from tests.kernels.formulas import evaluate


def squared_distances(kernel, A, B):
    """B holds the training rows."""
    left, right = evaluate(kernel, A, None, B).diagonal(), evaluate(kernel, B).diagonal()
    return left[:, None] + right - 2 * evaluate(kernel, A, B)


def best_swap(D, medoids, weights):
    """The loss, and the least that one swap could reach. D has a column for each candidate."""
    losses = [
        weights
        @ np.minimum(D[:, np.delete(medoids, place)].min(axis=1, initial=np.inf)[:, None], D)
        for place in range(len(medoids))
    ]
    return weights @ D[:, medoids].min(axis=1), np.min(np.array(losses)[:, weights > 0])


def centred(cross, gram):
    return cross - cross.mean(axis=1)[:, None] - gram.mean(axis=0) + gram.mean()
