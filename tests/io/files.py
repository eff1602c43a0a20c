"""Data files for LIBSVM's programs, in the current folder."""

from pathlib import Path

import numpy as np

from fastsvm.io import write_data
from tests.oracles import kernel_matrix
from tests.samples import blobs

LABELS = np.array([7, -3, 2, 5])  # the files meet them in no sorted order
TRAINING = 120


def make_files(svm_type=0, kernel_type=2, classes=4):
    """Writes `train` and `test`, and gives their rows and labels. Values have 4 digits."""
    X, y = blobs(2 * TRAINING, classes=classes, seed=3)
    y = LABELS[y] if svm_type < 3 else (X[:, 0] + y).round(3)
    X = (X / 3 * (np.abs(X) > 0.2)).round(4)
    if kernel_type == 4:
        X = kernel_matrix("rbf", X, X[:TRAINING])
    parts = [(X[:TRAINING], y[:TRAINING]), (X[TRAINING:], y[TRAINING:])]
    for name, (rows, labels) in zip(("train", "test"), parts, strict=True):
        write_data(name, rows, labels)
        if kernel_type == 4:
            lines = enumerate(Path(name).read_text().splitlines(keepends=True), 1)
            Path(name).write_text("".join(line.replace(" ", f" 0:{k} ", 1) for k, line in lines))
    return parts
