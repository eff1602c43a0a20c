"""Watches the solves within a fit, of which a certificate shows only the outcome."""

from fastsvm._core.matrix import KernelMatrix


def record_solves(monkeypatch):
    """A list that gets the core's records of each later solve."""
    solves, solve = [], KernelMatrix.solve

    def recorded(*arguments, **options):
        solutions = solve(*arguments, **options)
        solves.append(solutions.records.copy())
        return solutions

    monkeypatch.setattr(KernelMatrix, "solve", recorded)
    return solves
