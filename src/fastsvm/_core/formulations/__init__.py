"""Each kind of SVM, as problems for the one solver. `base.py` says what a new one must give."""
