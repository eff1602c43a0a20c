"""What a search reports as it goes: to its progress bar, and to scikit-learn's callbacks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, cast

from fastsvm._parameters import T
from fastsvm._progress import progress_bar
from fastsvm.model_selection._trials import Outcome, Trials, take_each

_HAS_CALLBACKS = bool(find_spec("sklearn.callback"))  # from scikit-learn 1.9
STACK = 2 + _HAS_CALLBACKS  # from a search's `fit` to its caller


def with_callbacks(fit: T) -> T:
    """Has them torn down at its end."""
    return cast(T, import_module("sklearn.callback").with_callbacks(fit)) if _HAS_CALLBACKS else fit


def progress(verbose: bool) -> AbstractContextManager[Any]:
    """A bar for a `Runner`, or None."""
    return progress_bar(total=0, unit="fit") if verbose else nullcontext()


class Tasks:
    """Reports the tree of tasks that scikit-learn's searches do, all on the caller's thread.

    Shared fits have no beginning of their own, so each is reported when it has been scored.
    """

    def __init__(self, search: Any, metadata: dict[str, dict[str, Any]]) -> None:
        """`metadata` is by hook."""
        self._search, self._metadata = search, metadata
        self._contexts: list[Any] = []
        if hasattr(search, "_skl_callbacks") or hasattr(search, "_parent_callback_ctx"):
            self._contexts.append(
                search._init_callback_context(max_subtasks=1 + bool(search.refit))
            )

    def _call(self, context: Any, hook: str, **data: Any) -> None:
        getattr(context, f"call_{hook}")(estimator=self._search, **data)

    @contextmanager
    def _running(self, context: Any, **data: Any) -> Iterator[None]:
        for hook in "on_fit_task_begin", "on_fit_task_end":
            self._call(context, hook, **data, metadata=self._metadata.get(hook) if data else None)
            if hook == "on_fit_task_begin":
                yield

    def whole(self, X: Any, y: Any) -> AbstractContextManager[None]:
        return self._running(self._contexts[0], X=X, y=y) if self._contexts else nullcontext()

    def searching(self, fits: int | None) -> AbstractContextManager[None]:
        """Their number may not be known."""
        if not self._contexts:
            return nullcontext()
        options = {"max_subtasks": fits, "sequential_subtasks": False}
        self._contexts[1:] = [self._contexts[0].subcontext("search", **options)]
        return self._running(self._contexts[1])

    def scored(self, trials: Trials, outcome: Outcome) -> None:
        if not self._contexts:
            return
        number = outcome.candidate * len(trials.folds.tests) + outcome.fold
        context = self._contexts[1].subcontext("candidate-split-evaluation", number)
        rows = trials.folds.train(outcome.fold)

        def training(field: int) -> Any:
            return trials.parts(trials.estimator, rows, rows[:1])[0][field]

        for hook in "on_fit_task_begin", "on_fit_task_end":
            metadata = take_each(self._metadata.get(hook, {}), rows, trials.folds.count)
            self._call(
                context, hook, X=partial(training, 0), y=partial(training, 1), metadata=metadata
            )

    @contextmanager
    def refitting(self, model: Any, X: Any, y: Any) -> Iterator[None]:
        """The callbacks go on into a model that supports them."""
        if not self._contexts:
            yield
            return
        context = self._contexts[0].subcontext("refit-with-best-params")
        supports = hasattr(model, "set_callbacks")
        with (
            context.propagate_callback_context(model) if supports else nullcontext(),
            self._running(context, X=X, y=y),
        ):
            yield
