"""Plain data: the form in which every part of a report hands over its results."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

# Text, numbers, truth values, None, and lists and dictionaries of them: exactly what JSON holds.
Plain = dict[str, Any]


def plain(value: Any) -> Any:
    """Copy a result as JSON's own types. A number that is not finite becomes None."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    return value if value is None or isinstance(value, int) else str(value)


def capital(clause: str) -> str:
    """Start a sentence with a clause of our own."""
    return clause[:1].upper() + clause[1:]
