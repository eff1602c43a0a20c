"""Watches the solves within a fit, of which a certificate shows only the outcome."""

from fastsvm._svm.solving import Run


def record_solves(monkeypatch):
    """A list that gets the core's records of each later solve."""
    solves, solve = [], Run.solve

    def recorded(*arguments, **options):
        solutions = solve(*arguments, **options)
        solves.append(solutions.records.copy())
        return solutions

    monkeypatch.setattr(Run, "solve", recorded)
    return solves
