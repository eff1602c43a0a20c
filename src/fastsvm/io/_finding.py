"""Finds objects inside any other, by going where pickle would go."""

import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any


def is_ours(thing: Any) -> bool:
    """Whether it is one of fastsvm's functions, classes or objects, or derives from one."""
    kind = thing if isinstance(thing, type) else type(thing)
    sources: Any = [thing] if kind is FunctionType else kind.__mro__
    return any(str(source.__module__).partition(".")[0] == "fastsvm" for source in sources)


class _Nowhere:
    def write(self, data: Any) -> None:
        pass


class _Finder(pickle.Pickler):
    def __init__(self, is_wanted: Callable[[Any], bool]) -> None:
        super().__init__(_Nowhere(), protocol=5)  # which copies no array
        self._is_wanted, self.found = is_wanted, dict[int, Any]()

    def persistent_id(self, thing: Any) -> str | None:
        """Functions and classes are passed over, since pickle would refuse a lambda."""
        if self._is_wanted(thing):
            self.found[id(thing)] = thing
        elif not (isinstance(thing, FunctionType | type) or is_ours(thing)):
            return None
        return "passed over"


def within(whole: Any, is_wanted: Callable[[Any], bool] = is_ours) -> list[Any]:
    """Each once, and perhaps `whole` itself. It looks inside neither those nor any of ours."""
    finder = _Finder(is_wanted)
    finder.dump(whole)
    return list(finder.found.values())
