"""Compiled kernels, problems and fitted models as plain values. Nothing here loads scikit-learn."""
