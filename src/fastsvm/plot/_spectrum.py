"""The eigenvalues of a Gram matrix."""

from textwrap import shorten
from typing import Any

import numpy as np
from scipy import linalg

from fastsvm.kernels._mercer import scaled_gram
from fastsvm.plot import _style as style


def spectrum(kernel: Any, X: Any, *, ax: Any = None) -> Any:
    """Draw a Gram matrix's eigenvalues, largest first, on a scale that is logarithmic both ways.

    Those below 0 by more than `check_mercer` allows stand out: the kernel is then not Mercer.

    Parameters
    ----------
    kernel : kernel, callable or str
        As an estimator takes it. With "precomputed", X is the Gram matrix.
    X : array-like, sparse matrix or list
    ax : matplotlib Axes, default=None
        The axes to draw on, which are returned. None makes a new figure.
    """
    gram = scaled_gram(kernel, X)
    values = linalg.eigvalsh(gram.matrix)[::-1] * gram.unit
    noise, ranks = gram.tolerance * gram.unit, np.arange(1, len(values) + 1)
    kinds = {
        "positive": (values > noise, style.BLUE, "o"),
        "within rounding of 0": (np.abs(values) <= noise, style.COLOURS[-1], "."),
        "negative": (values < -noise, style.VERMILION, "v"),
    }
    ax, entries = style.axes_of(ax), []
    # Linear up to the smallest value that counts, so that no empty decades are shown.
    least = np.abs(values)[np.abs(values) > noise].min(initial=np.abs(values).max() or 1)
    threshold = 10 ** np.floor(np.log10(least))
    decades = np.log10(max(np.abs(values).max() / threshold, 1))
    ax.set_yscale("symlog", linthresh=threshold, linscale=max(decades / 8, 0.5))
    ax.yaxis.get_major_locator().set_params(numticks=11)
    for name, (own, colour, marker) in kinds.items():
        if own.any():
            dots = ax.scatter(ranks[own], values[own], 14, colour, marker=marker, lw=0, zorder=3)
            entries.append((dots, f"{np.count_nonzero(own):,} {name}"))
    ax.axhline(0, color=style.INK, lw=0.6)
    ax.set(xlabel="rank", ylabel="eigenvalue" + " of the symmetric part" * (not gram.is_symmetric))
    ax.xaxis.get_major_locator().set_params(integer=True)
    title = style.short_numbers(str(gram.kernel))
    ax.set_title(shorten(title, 70, placeholder=" ..."), size="medium", **style.AS_TYPED)
    style.add_legend(ax, entries, beside=False)
    return ax
