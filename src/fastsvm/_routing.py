"""Requests for metadata: what an estimator asks for by default, and how its requests are stored."""

from typing import Any

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.utils import metadata_routing

Requests = dict[str, dict[str, bool | str | None]]  # by method, then by parameter

# From 1.10, scikit-learn's estimators ask for sample_weight unless they are told otherwise.
RequestsWeights: Any = getattr(metadata_routing, "AutoRequestMixin", type("NoRequests", (), {}))


def _as_plain(request: Any) -> Requests:
    """Calls no method of `request`, which another version of scikit-learn may have made."""
    parts = {name: part for name, part in vars(request).items() if name != "owner"}
    return {name: part.requests for name, part in parts.items() if hasattr(part, "requests")}


def changed_requests(kind: type, request: Any) -> Requests:
    """What calls such as `set_fit_request` have changed from the defaults of a class."""
    defaults = _as_plain(BaseEstimator.get_metadata_routing(object.__new__(kind)))
    changed: Requests = {}
    for method, aliases in _as_plain(request).items():
        for name, alias in aliases.items():
            if name in defaults.get(method, ()) and alias != defaults[method][name]:
                changed.setdefault(method, {})[name] = alias
    return changed


def requests_of(consumer: Any, request: Any) -> Requests:
    """The calls that would give a new object the same `request` as `consumer` has."""
    changed = changed_requests(type(consumer), request)
    if get_config().get("enable_metadata_auto_requests"):
        # A None that the user set reads as the default, and shows only by stopping the routing.
        routing = metadata_routing.get_routing_for_object(consumer)
        for method, aliases in _as_plain(request).items():
            unset = aliases.get("sample_weight", False) is None
            if unset and not routing.consumes(method, ["sample_weight"]):
                changed.setdefault(method, {})["sample_weight"] = None
    return changed


def set_requests(consumer: Any, requests: Requests) -> None:
    with config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(consumer, f"set_{method}_request")(**aliases)
