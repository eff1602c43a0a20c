"""The lines of a model file before its support vectors."""

import math
from collections.abc import Collection
from typing import IO, Any

import numpy as np

from fastsvm._core.pairs import MAX_CLASSES
from fastsvm._files import Name
from fastsvm.io._lines import foreign_text, to_float
from fastsvm.io._plain import MOST_INTEGER

# Begins the first line of a table's model. LIBSVM refuses that, as it could not encode the rows.
TABLE_WORD = "fastsvm_table"
_WORDS = {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"}
_WORDS |= {"label", "probA", "probB", "prob_density_marks", "nr_sv"}
_LONGEST_LINE = 32 * MAX_CLASSES**2


class Header:
    def __init__(self, file: IO[str], path: Name) -> None:
        self.path, self.lines, self._fields = path, 0, dict[str, tuple[int, list[str]]]()
        self.layout: str | None = None  # of a table, as JSON
        values: list[str] | None = None
        while line := file.readline(_LONGEST_LINE):
            self.lines += 1
            if not self._fields and line.lstrip().startswith(TABLE_WORD):
                self.layout = line.lstrip().removeprefix(TABLE_WORD)
                self._fields[TABLE_WORD] = self.lines, []
                continue
            # LIBSVM reads words, not lines: a field may share a line, or run over several.
            for place, word in enumerate(line.split()):
                if word == "SV":
                    return
                if word in self._fields:
                    raise self.error(f"{word} stands twice")
                if word in _WORDS:
                    self._fields[word] = self.lines, (values := [])
                elif values is not None and (place or not values or word[0] in "+-.0123456789"):
                    values.append(word)
                else:
                    raise self.error(
                        foreign_text(line) or f"{word[:40]!r} is no word of a LIBSVM model's header"
                    )
        raise self.error("the file ends before the line 'SV', so it is truncated or is no model")

    def error(self, cause: str, word: str = "") -> ValueError:
        line = self._fields[word][0] if word in self else max(self.lines, 1)
        return ValueError(f"{self.path}, line {line}: {cause}.")

    def __contains__(self, word: str) -> bool:
        return word in self._fields

    def _values(self, word: str, count: int) -> list[str]:
        if word not in self:
            raise self.error(f"the header lacks {word}")
        if len(values := self._fields[word][1]) != count:
            raise self.error(f"{word} has {len(values)} values, and needs {count}", word)
        return values

    def choice(self, word: str, options: Collection[str]) -> str:
        if (value := self._values(word, 1)[0]) not in options:
            raise self.error(f"{word} is {value[:40]!r}, and not one of {', '.join(options)}", word)
        return value

    def numbers(self, word: str, count: int = 1, least: float = -math.inf) -> Any:
        texts = self._values(word, count)
        try:
            values = np.fromiter(map(to_float, texts), np.float64, count)
        except ValueError as error:
            raise self.error(f"{word}: {error!s:.80}", word) from None
        if not (np.isfinite(values) & (values >= least)).all():
            raise self.error(f"{word} must be finite" + f", from {least} up" * (least >= 0), word)
        return values

    def integers(self, word: str, count: int = 1, least: int = 0) -> Any:
        values = self.numbers(word, count, least)
        if (values != values.round()).any() or (values > MOST_INTEGER).any():
            raise self.error(f"{word} must be whole, and at most {MOST_INTEGER:,}", word)
        return values.astype(np.int64)
