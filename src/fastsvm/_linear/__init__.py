"""The linear machines, which solve for w itself, as scikit-learn estimators."""
