"""Fit and score the handwritten digits that ship with scikit-learn, beside scikit-learn's SVC."""

import time

from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastsvm

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
print(f"digits: {len(X_train)} training rows, {X.shape[1]} features, {len(set(y))} classes")

ours = fastsvm.SVC(C=10)
for name, model in ("fastsvm", ours), ("scikit-learn", svm.SVC(C=10)):
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    print(f"{name:>12}: accuracy {model.score(X_test, y_test):.4f}, fit in {1000 * seconds:.0f} ms")
print(ours.certificate_)
