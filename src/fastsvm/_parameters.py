"""Parameters: what each may be, and how an estimator or a kernel declares its own."""

import inspect
import math
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import MISSING, field, make_dataclass
from numbers import Integral, Real
from textwrap import indent
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np
from sklearn.utils import check_random_state

T = TypeVar("T")
_GPU = re.compile("cuda(:[0-9]{1,9})?")


class Rule(NamedTuple):
    """What a parameter may be: in words, and as a test."""

    words: str
    accepts: Callable[[Any], bool]

    def otherwise(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.words} or {other.words}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def one_of(*options: str) -> Rule:
    return Rule(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


def number(words: str, accepts: Callable[[Any], bool]) -> Rule:
    return Rule(words, lambda value: isinstance(value, Real) and accepts(value))


def integer(words: str, accepts: Callable[[Any], bool]) -> Rule:
    return Rule(words, lambda value: isinstance(value, Integral) and accepts(value))


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("a boolean", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Rule("callable", callable)
MAPPING = Rule("a dict", lambda value: isinstance(value, Mapping))
FINITE = number("a finite number", lambda value: -math.inf < value < math.inf)
POSITIVE = number("a number above 0", lambda value: value > 0)
FINITE_POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
FINITE_NON_NEGATIVE = number("a finite number from 0 up", lambda value: 0 <= value < math.inf)
SHARE = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
NATURAL = integer("an integer from 0 up", lambda value: value >= 0)
COUNT = integer("an integer from 1 up", lambda value: value > 0)
STEPS = integer("an integer from -1 up", lambda value: value >= -1)
OPTIONAL_COUNT = NONE.otherwise(COUNT)
GAMMA = NONE.otherwise(FINITE_NON_NEGATIVE)
CACHE_SIZE = NONE.otherwise(POSITIVE)
CLASS_WEIGHT = NONE.otherwise(one_of("balanced")).otherwise(MAPPING)
DEGREE = integer("an integer from 0 to 2**31 - 1", lambda value: 0 <= value < 2**31)
ESTIMATOR = Rule(
    "an estimator", lambda value: hasattr(value, "fit") and not isinstance(value, type)
)
N_JOBS = NONE.otherwise(integer("an integer other than 0", lambda value: value != 0))
DEVICE = Rule(
    "'cpu', 'cuda', or a GPU by its number, such as 'cuda:1'",
    lambda value: isinstance(value, str) and (value == "cpu" or bool(_GPU.fullmatch(value))),
)
RANDOM_STATE = NONE.otherwise(NATURAL).otherwise(
    Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
)


def random_source(random_state: Any) -> np.random.RandomState:
    """None is a fixed seed."""
    return check_random_state(0 if random_state is None else random_state)  # type: ignore[no-any-return]


def check(value: Any, rule: Rule, what: str) -> None:
    if not rule.accepts(value):
        raise ValueError(f"{what} must be {rule.words}. Got {value!r:.200} instead.")


def check_parameters(estimator: object, rules: Mapping[str, Rule], *names: str) -> None:
    """Check the named parameters, or with no names all that have a rule."""
    defaults = getattr(estimator, "_valid_defaults", {})  # which most keep, and need no check
    for name in names or rules:
        value = getattr(estimator, name)
        if value is not defaults.get(name, MISSING) and not rules[name].accepts(value):
            owner = type(estimator).__name__
            owner = "a composite kernel" if owner.startswith("_") else owner
            check(value, rules[name], f"The {name!r} parameter of {owner}")


def parameter(rule: Rule, *, default: Any = MISSING, kw_only: bool = True) -> Any:
    return field(default=default, kw_only=kw_only, metadata={"rule": rule})


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(parameter,))
def with_parameters(cls: type[T]) -> type[T]:
    """Gives a class the `__init__` and the `_rules` of each `parameter` that it or a base has.

    Any names in its `_order` lead the signature, and any `_docs` complete its docstring. It gets a
    dataclass's `__init__`, but does not become one: Dask, for one, would copy and hash it by its
    fields alone, without its fit.
    """
    owner: Any = cls
    fields = dict(getattr(cls, "_declared", {}))
    for name, annotation in inspect.get_annotations(cls).items():
        fields[name] = name, annotation, (spec := getattr(cls, name))
        if spec.default is MISSING:
            delattr(cls, name)
        else:
            setattr(cls, name, spec.default)
    leading = getattr(cls, "_order", "").split()
    fields = {name: fields[name] for name in leading if name in fields} | fields
    hooks = {"__post_init__": owner.__post_init__} if hasattr(cls, "__post_init__") else {}
    in_order = sorted(fields.values(), key=lambda entry: entry[2].kw_only)
    template: Any = make_dataclass(cls.__name__, in_order, namespace=hooks, eq=False)
    # scikit-learn asks for it in every `get_params` and `clone`, and so many times in a search.
    template.__init__.__signature__ = inspect.signature(template.__init__)
    owner.__init__, owner._declared = template.__init__, fields
    owner._rules = {name: spec.metadata["rule"] for name, _, spec in fields.values()}
    owner._valid_defaults = {name: spec.default for name, _, spec in fields.values()}
    if cls.__doc__ and hasattr(cls, "_docs"):
        cls.__doc__ = _completed(cls.__doc__, owner._docs, fields)
    return cls


def _completed(docstring: str, parts: dict[str, str], names: Container[str]) -> str:
    """Replaces each line `{part}`. `{parameters}` stands for only the entries of these names."""
    entries = re.split(r"(?m)^(?=\w)", parts["parameters"])
    parts = parts | {"parameters": "".join(it for it in entries if it.partition(" ")[0] in names)}
    return re.sub(r"( *)\{(\w+)\}\n", lambda at: indent(parts[at[2]], at[1]), docstring)
