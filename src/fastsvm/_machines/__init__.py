"""Kernel machines other than support vector machines."""
