"""Rules for estimators' parameters."""

import math
import re
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from textwrap import indent
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state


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
NATURAL = integer("an integer from 0 up", lambda value: value >= 0)
COUNT = integer("an integer from 1 up", lambda value: value > 0)
CACHE_SIZE = NONE.otherwise(POSITIVE)
DEGREE = integer("an integer from 0 to 2**31 - 1", lambda value: 0 <= value < 2**31)
ESTIMATOR = Rule(
    "an estimator", lambda value: hasattr(value, "fit") and not isinstance(value, type)
)
N_JOBS = NONE.otherwise(integer("an integer other than 0", lambda value: value != 0))
RANDOM_STATE = NONE.otherwise(NATURAL).otherwise(
    Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
)


def random_source(random_state: Any) -> np.random.RandomState:
    """None is a fixed seed."""
    return check_random_state(0 if random_state is None else random_state)  # type: ignore[no-any-return]


def describe(docstring: str, **parts: str) -> str:
    """Fill in each `{name}` that stands on a line of its own."""
    return re.sub(r"( *)\{(\w+)\}\n", lambda at: indent(parts[at[2]], at[1]), docstring)


def check(value: Any, rule: Rule, what: str) -> None:
    if not rule.accepts(value):
        raise ValueError(f"{what} must be {rule.words}. Got {value!r:.200} instead.")


def check_parameters(estimator: object, rules: Mapping[str, Rule], *names: str) -> None:
    """Check the named parameters, or with no names all that have a rule."""
    for name in names or rules:
        if not rules[name].accepts(value := getattr(estimator, name)):
            owner = type(estimator).__name__
            owner = "a composite kernel" if owner.startswith("_") else owner
            check(value, rules[name], f"The {name!r} parameter of {owner}")
