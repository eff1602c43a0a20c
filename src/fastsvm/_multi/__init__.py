"""An SVM for each label or target, with one kernel between them."""
