"""Estimators and the records in them, as a tag and named fields.

An estimator's tag is its public name. Its fields are its parameters and its fitted attributes,
which the class declares with annotations such as `coef_: Floats`.
"""

import dataclasses
from functools import cache
from importlib import import_module
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

import crossgrain
from crossgrain.core.errors import InputError
from crossgrain.core.records import CLASS_OF_TAG, TAG_OF_CLASS, require
from crossgrain.table import TableEstimator

# The only classes from elsewhere that a model may hold are splitters and FrozenEstimator.
FOREIGN = "scikit-learn "
_WIDER: dict[type, Any] = {int: Integral, float: Real, bool: (bool, np.bool_)}


def is_estimator(kind: type) -> bool:
    """Whether a class is one of the public estimators."""
    public = getattr(crossgrain, kind.__name__, None)
    return public is kind and issubclass(kind, TableEstimator)


def is_fitted(estimator: Any) -> bool:
    return any(map(_is_fitted_attribute, vars(estimator)))


def tag_of(kind: type) -> str | None:
    """Name a class that a file may hold, or return None."""
    if is_estimator(kind):
        return kind.__name__
    if kind.__module__.startswith("sklearn.") and _foreign_class(kind.__name__) is kind:
        return FOREIGN + kind.__name__
    return TAG_OF_CLASS.get(kind)


def class_of(tag: str) -> Any:
    """Find the class of a tag. An estimator's import registers the records that it holds."""
    if tag.startswith(FOREIGN):
        kind = _foreign_class(tag.removeprefix(FOREIGN))
    else:
        kind = getattr(crossgrain, tag) if tag in crossgrain.__all__ else CLASS_OF_TAG.get(tag)
    if isinstance(kind, type) and tag_of(kind) == tag:
        return kind
    raise unknown_class(tag)


def unknown_class(tag: str) -> InputError:
    return InputError(f"The file holds a {tag!r}, which is no part of a crossgrain model.")


def fields_of(value: Any) -> dict[str, Any]:
    """Return an object's state by name. What it has merely cached is not state."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if isinstance(value, TableEstimator):
        fitted = {name: item for name, item in vars(value).items() if _is_fitted_attribute(name)}
        return value.get_params(deep=False) | fitted
    return vars(value)


def build(tag: str, fields: dict[str, Any]) -> Any:
    """Rebuild an object from its fields, and check it."""
    kind = class_of(tag)
    if tag.startswith(FOREIGN):
        instance = object.__new__(kind)
        vars(instance).update(fields)
        return instance
    return checked(restore(kind, **fields) if is_estimator(kind) else kind(**fields))


def restore(kind: type, /, **fields: Any) -> Any:
    """Rebuild an estimator. A parameter that is newer than the file takes its default."""
    fitted = {name: fields.pop(name) for name in list(fields) if _is_fitted_attribute(name)}
    estimator = kind(**fields)
    vars(estimator).update(fitted)
    return estimator


def checked(value: Any) -> Any:
    """Refuse an object whose fields are not of their declared types, or do not fit together."""
    kind: type = type(value)
    if kind in TAG_OF_CLASS:
        declared = _annotations(kind)
    elif is_estimator(kind) and is_fitted(value):
        declared = {n: hint for n, hint in _annotations(kind).items() if _is_fitted_attribute(n)}
    else:
        return value
    for name, hint in declared.items():
        require(_has_type(getattr(value, name, None), hint), name)
    if hasattr(value, "check_loaded"):
        value.check_loaded()
    return value


_annotations = cache(get_type_hints)


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _foreign_class(name: str) -> type | None:
    if name == "FrozenEstimator":
        return import_module("sklearn.frozen").FrozenEstimator
    kind = vars(import_module("sklearn.model_selection")).get(name)
    return kind if hasattr(kind, "get_n_splits") else None


def _has_type(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_has_type(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if hasattr(origin, "__value__"):  # NumPy's NDArray is a type alias from Python 3.12 on.
        return _has_type(value, origin.__value__[arguments])
    kind = origin or hint
    if hint is Any or not isinstance(kind, type):
        return True
    if not isinstance(value, _WIDER.get(kind, kind)):
        return False
    if origin is np.ndarray:
        (scalar,) = get_args(arguments[1]) or [Any]
        return scalar is Any or np.issubdtype(value.dtype, scalar)
    if origin is dict:
        return all(_has_type(item, arguments[1]) for item in value.values())
    if origin is tuple and ... not in arguments:
        return len(value) == len(arguments) and all(map(_has_type, value, arguments))
    return origin not in (list, tuple) or all(_has_type(item, arguments[0]) for item in value)
