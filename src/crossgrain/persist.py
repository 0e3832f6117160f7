"""Save and load estimators as arrays plus JSON. Loading a file never runs code from it.

A model file is a zip archive of `model.json` and one `.npy` file for each numeric array. In the
JSON, a list, text, number, truth value or null stands for itself, and any other value is an
object whose "is" says what it is. docs/saving.md lists them.
"""

import inspect
import json
import math
import os
import zipfile
import zlib
from dataclasses import MISSING, fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from crossgrain import __version__
from crossgrain.core.atomic import atomic_write
from crossgrain.core.errors import InputError

FORMAT_VERSION = 1
MAX_BYTES = 16 * 2**30

_DESCRIPTION = "model.json"
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MOMENTS: dict[str, Any] = {kind.__name__: kind for kind in (datetime, date, time)}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
# The public modules of the only classes from elsewhere that a model may hold.
_SPLITTERS, _FROZEN = "sklearn.model_selection", "sklearn.frozen"


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Save an estimator of this package, fitted or not.

    Parameters
    ----------
    model
        The estimator. A scikit-learn pipeline around it is not ours to save: use pickle.
    path
        The file to write, by custom named *.crossgrain. It is replaced only by a whole file.
    """
    if not isinstance(model, BaseEstimator) or not type(model).__module__.startswith("crossgrain."):
        raise InputError(f"save takes a crossgrain estimator first, not a {type(model).__name__}.")
    encoder = _Encoder()
    description = {
        "format": "crossgrain",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "model": encoder.encode(model, type(model).__name__),
    }
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps(description, allow_nan=False, separators=(",", ":"))
        archive.writestr(_member(_DESCRIPTION), text)
        for index, array in enumerate(encoder.arrays):
            with archive.open(_member(f"{index}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the estimator that `save` wrote to `path`, with this or any earlier release."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"The model is past the limit of {MAX_BYTES >> 30} GiB.")
                description = json.loads(archive.read(_DESCRIPTION))
                _check_version(description)
                return _Decoder(archive).decode(description["model"])
        except InputError:
            raise
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(AttributeError, LookupError, TypeError, ValueError),
        ) as error:
            raise InputError(
                f"{os.fspath(path)!r} is not a saved crossgrain model, or is damaged or cut short."
            ) from error


def _member(name: str) -> zipfile.ZipInfo:
    """Describe a member with no time stamp, so that the same model gives the same bytes."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED if name == _DESCRIPTION else zipfile.ZIP_STORED
    return member


def _check_version(description: dict[str, Any]) -> None:
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The model was saved in format {description['format_version']}, by crossgrain "
            f"{description['written_by']!r}. This release reads up to format {FORMAT_VERSION}: "
            "upgrade crossgrain."
        )


def _class_name(kind: type) -> str | None:
    """Name a class that a file may hold, or return None. No private module is in a public name."""
    if kind.__module__.startswith("crossgrain."):
        is_state = issubclass(kind, BaseEstimator | Enum) or is_dataclass(kind) or _is_record(kind)
        if not is_state:
            return None
        is_public = kind.__name__ in import_module("crossgrain").__all__
        return f"{'crossgrain' if is_public else kind.__module__}.{kind.__qualname__}"
    if kind.__module__.startswith(f"{_SPLITTERS}._split") and hasattr(kind, "get_n_splits"):
        return f"{_SPLITTERS}.{kind.__name__}"
    if kind.__module__.startswith(_FROZEN):
        return f"{_FROZEN}.{kind.__name__}"
    return None


def _find_class(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    is_ours = module.partition(".")[0] == "crossgrain" and "__" not in module
    if is_ours or module in (_SPLITTERS, _FROZEN):
        try:
            kind = getattr(import_module(module), attribute, None)
        except ImportError:
            kind = None
        if isinstance(kind, type) and _class_name(kind):
            return kind
    raise InputError(f"The file holds a {name!r}, which is no part of a crossgrain model.")


def _is_record(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


class _Encoder:
    """Turns a value into JSON, and gathers its arrays. An object that is shared is saved once."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._n_shared = 0

    def encode(self, value: Any, where: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item, where) for item in value]
        if id(value) in self._seen:
            first = self._seen[id(value)][1]
            if "id" not in first:
                first["id"] = self._n_shared = self._n_shared + 1
            return {"is": "same", "as": first["id"]}
        encoded = self._encode_plain(value, where) or self._encode_object(value, where)
        if encoded["is"] in ("array", "object", "generator"):
            self._seen[id(value)] = value, encoded
        return encoded

    def _encode_plain(self, value: Any, where: str) -> dict[str, Any] | None:
        kind = type(value)
        if kind is float or kind is Decimal:
            return {"is": kind.__name__, "text": str(value)}
        if kind in _COLLECTIONS.values():
            items = value if kind is tuple else sorted(value, key=repr)
            return {"is": kind.__name__, "items": self.encode(list(items), where)}
        if kind is range:
            return {"is": "range", "items": [value.start, value.stop, value.step]}
        if isinstance(value, dict):
            pairs = [[self.encode(k, where), self.encode(v, where)] for k, v in value.items()]
            return {"is": "dict", "items": pairs}
        if isinstance(value, date | time):
            name = next(name for name, base in _MOMENTS.items() if isinstance(value, base))
            return {"is": name, "text": value.isoformat()}
        if isinstance(value, timedelta):
            return {"is": "timedelta", "items": [value.days, value.seconds, value.microseconds]}
        if isinstance(value, np.str_):
            return {"is": "str_", "text": str(value)}
        if isinstance(value, np.generic):
            return {"is": "scalar", "dtype": value.dtype.str, "bytes": value.tobytes().hex()}
        if isinstance(value, np.random.Generator):
            return {"is": "generator", "state": self.encode(value.bit_generator.state, where)}
        if isinstance(value, np.random.RandomState):
            state = self.encode(value.get_state(legacy=False), where)
            return {"is": "generator", "state": state, "legacy": True}
        if kind.__module__.partition(".")[0] in ("pandas", "polars") and hasattr(value, "to_list"):
            return self._encode_plain(np.array(value.to_list(), dtype=object), where)
        if not isinstance(value, np.ndarray):
            return None
        if value.dtype.hasobject:
            items = self.encode(value.ravel().tolist(), where)
            return {"is": "objects", "shape": list(value.shape), "items": items}
        self.arrays.append(value)
        return {"is": "array", "file": f"{len(self.arrays) - 1}.npy"}

    def _encode_object(self, value: Any, where: str) -> dict[str, Any]:
        name = _class_name(type(value))
        if name is None:
            raise InputError(
                f"Cannot save {where}: it holds a {type(value).__name__}. Use plain values, "
                "arrays or scikit-learn's splitters there, or save the model with pickle."
            )
        if isinstance(value, Enum):
            return {"is": "enum", "class": name, "value": self.encode(value.value, where)}
        if is_dataclass(value):  # Fields alone: what an instance has cached is not state.
            state = {field.name: getattr(value, field.name) for field in fields(value)}
        elif _is_record(type(value)):
            state = value._asdict()
        else:
            state = vars(value)
        # Repeated splitters hold the class of the splitter that they repeat.
        encoded = {
            key: {"is": "class", "class": _class_name(item)}
            if isinstance(item, type) and _class_name(item)
            else self.encode(item, f"{where}.{key}")
            for key, item in state.items()
        }
        return {"is": "object", "class": name, "state": encoded}


class _Decoder:
    """Builds the value that `_Encoder` described."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self._shared: dict[int, Any] = {}

    def decode(self, encoded: Any) -> Any:
        if isinstance(encoded, list):
            return [self.decode(item) for item in encoded]
        if not isinstance(encoded, dict):
            return encoded
        value = self._build(encoded["is"], encoded, self.decode(encoded.get("items")))
        if "id" in encoded:
            self._shared[encoded["id"]] = value
        return value

    def _build(self, tag: str, encoded: dict[str, Any], items: Any) -> Any:
        match tag:
            case "same":
                return self._shared[encoded["as"]]
            case "float":
                return float(encoded["text"])
            case "str_":
                return np.str_(encoded["text"])
            case "Decimal":
                return Decimal(encoded["text"])
            case "tuple" | "set" | "frozenset":
                return _COLLECTIONS[tag](items)
            case "dict":
                return dict(items)
            case "range":
                return range(*items)
            case "datetime" | "date" | "time":
                return _MOMENTS[tag].fromisoformat(encoded["text"])
            case "timedelta":
                return timedelta(*items)
            case "scalar":
                return np.frombuffer(bytes.fromhex(encoded["bytes"]), encoded["dtype"])[0]
            case "generator":
                return _generator(self.decode(encoded["state"]), "legacy" in encoded)
            case "objects":
                return np.fromiter(items, dtype=object, count=len(items)).reshape(encoded["shape"])
            case "array":
                with self.archive.open(encoded["file"]) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)
            case "class":
                return _find_class(encoded["class"])
            case "enum":
                return _find_class(encoded["class"])(self.decode(encoded["value"]))
            case "object":
                state = {key: self.decode(item) for key, item in encoded["state"].items()}
                return _instance(_find_class(encoded["class"]), state)
        raise ValueError(f"Unknown kind of value {tag!r}.")


def _generator(state: dict[str, Any], legacy: bool) -> Any:
    bits = getattr(np.random, _BIT_GENERATORS[_BIT_GENERATORS.index(state["bit_generator"])])()
    if legacy:
        (generator := np.random.RandomState(bits)).set_state(state)
        return generator
    bits.state = state
    return np.random.Generator(bits)


def _instance(kind: Any, state: dict[str, Any]) -> Any:
    """Rebuild an object. A parameter or field that is newer than the file takes its default."""
    if _is_record(kind):
        return kind(**state)
    defaults = {}
    if is_dataclass(kind):
        defaults = {f.name: f.default for f in fields(kind) if f.default is not MISSING}
    elif kind.__module__.startswith("crossgrain."):
        parameters = inspect.signature(kind).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    instance = object.__new__(kind)
    for name, value in (defaults | state).items():
        object.__setattr__(instance, name, value)
    return instance
