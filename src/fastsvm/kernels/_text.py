"""Reading strings, and their forms in the core."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastsvm._core.programs.program import Encoder
from fastsvm._memory import check_memory
from fastsvm._native import Lexicon, Matrix
from fastsvm._validation import Rows
from fastsvm.kernels._scope import Scope

_ANY_WIDTH = 2**62  # the core's memory follows the entries, not the columns
_DOUBLES_A_LETTER = 6  # while it is encoded
LONGEST_COMPARED = 100_000  # letters: one value then takes ten billion steps or more


def as_strings(rows: Rows, kernel: object) -> list[str]:
    name = type(kernel).__name__
    if sparse.issparse(rows) or rows.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} needs one string a row, but X has shape {rows.shape}. Pass a list of strings, "
            "or choose a table's column with .on(column)."
        )
    strings: list[str] = rows.ravel().tolist()
    for row, string in enumerate(strings):
        if not isinstance(string, str):
            raise ValueError(
                f"{name} needs strings, but a row holds the {type(string).__name__} {string!r:.40}."
                + " Decode it." * isinstance(string, bytes)
                + f" It is row {row}." * (len(strings) > 1)
            )
    return strings


def check_lengths(strings: list[str], kernel: object) -> list[str]:
    """Refuses strings too long for a kernel that compares every letter with every other."""
    if (longest := max(map(len, strings), default=0)) > LONGEST_COMPARED:
        raise ValueError(
            f"A string has {longest:,} letters, and the limit for {kernel!r}, whose time grows as "
            f"their square, is {LONGEST_COMPARED:,}. Cut it into pieces, or use Spectrum."
        )
    return strings


def require_training(scope: Scope, kernel: object, what: str) -> None:
    if not scope.training:
        raise NotFittedError(
            f"{kernel!r} learns its {what} from training rows, and k(X, Y) does not say which "
            "those are. Call fit(X) first."
        )


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _by_row(values: Any, columns: Any, counts: NDArray[np.int64], width: int) -> Any:
    starts = np.cumulative_sum(counts, include_initial=True)
    return sparse.csr_array((values, columns, starts), (len(counts), width))


def tally(columns: NDArray[np.int64], entries: NDArray[Any], width: int) -> Matrix:
    """Counts how often each row names each column. Row i has `entries[i]` of the `columns`."""
    counts = _by_row(np.ones(len(columns)), columns, entries, width)
    counts.sum_duplicates()
    return counts  # type: ignore[no-any-return]


def letters_of(strings: list[str], alphabet: NDArray[np.uint32] | None = None) -> Any:
    """Strings as CSR rows of code points, or places in an alphabet (-1 outside), from 1 up."""
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    total = int(lengths.sum())
    check_memory(_DOUBLES_A_LETTER * total, f"Encoding {total:,} letters", "Use fewer strings.")
    codes = code_points("".join(strings))
    if alphabet is None:
        letters = codes + 1.0
    else:
        numbers = np.full(max(codes.max(initial=0), alphabet.max(initial=0)) + 1, -1.0)
        numbers[alphabet] = np.arange(1, len(alphabet) + 1)
        letters = numbers[codes]
    places = np.arange(len(codes)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return _by_row(letters, places, lengths, _ANY_WIDTH)


def substring_counter(known: list[str], length: int, kernel: object) -> Encoder:
    """Counts substrings. One's column is its first place in the known strings, or past them."""
    reference = letters_of(known)
    lexicon = Lexicon(reference, length)

    def encode(rows: Rows, threads: int) -> Matrix:
        strings = letters_of(as_strings(rows, kernel))
        columns = lexicon.find(strings)
        if (new := columns < 0).any():  # they still count in k(x, x)
            columns[new] = reference.nnz + Lexicon(strings, length).own_words[new]
        words = np.maximum(np.diff(strings.indptr) - (length - 1), 0)
        return tally(columns, words, _ANY_WIDTH)

    return encode
