"""Takes the patch to other processes inside what is pickled for them.

An environment variable would reach unrelated programs too, and miss a pool that is already running.
A worker may lack fastsvm, and must then still do its task. So the pickles name nothing of ours, and
hold these two expressions instead.
"""

import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fastsvm._patch.changes import Changes

_SWITCH_ON = "find('fastsvm') and find('fastsvm._patch') and load('fastsvm._patch').switch_on()"
_FOR_ONE_BATCH = "changes.undone_after(batch) if changes else batch"  # as pools outlive the patch


class _OnArrival:
    """Is unpickled as the result of a call, before anything that follows it in the pickle."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _switching_on() -> _OnArrival:
    return _OnArrival(eval, _SWITCH_ON, {"find": find_spec, "load": import_module})


def _patch_batches(changes: Changes, parallel: Any) -> None:
    original = parallel.BatchedCalls.__reduce__

    def reduce(batch: Any) -> tuple[Any, ...]:
        rebuild, arguments = original(batch)
        names = {"changes": _switching_on(), "batch": _OnArrival(rebuild, *arguments)}
        return eval, (_FOR_ONE_BATCH, names)

    changes.replace(parallel.BatchedCalls, "__reduce__", reduce)


def _patch_spawning(changes: Changes, spawn: Any) -> None:
    """A forked process inherits the patch. Any other is sent a dict, whose extras it ignores."""
    original = spawn.get_preparation_data

    @wraps(original)
    def with_the_patch(*arguments: Any, **options: Any) -> Any:
        data = original(*arguments, **options)
        # The child may find fastsvm only on its parent's path, which it would take later.
        path = _OnArrival(spawn.prepare, {"sys_path": data.get("sys_path", sys.path)})
        return data | {"fastsvm": (path, _switching_on())}

    changes.replace(spawn, "get_preparation_data", with_the_patch)


def patch(changes: Changes) -> None:
    changes.when_imported("joblib.parallel", partial(_patch_batches, changes))
    changes.when_imported("multiprocessing.spawn", partial(_patch_spawning, changes))
