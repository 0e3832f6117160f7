"""Values as JSON.

A list, text, number, truth value or null stands for itself, and any other value is an object whose
"is" says what it is. docs/saving.md lists them.
"""

import math
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.saving import objects

_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MOMENTS: dict[str, Any] = {kind.__name__: kind for kind in (datetime, date, time)}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class Encoder:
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
        library = kind.__module__.partition(".")[0]
        if library in ("pandas", "polars") and kind.__name__ in ("DataFrame", "Series"):
            is_frame = kind.__name__ == "DataFrame"
            index = value.index.to_list() if library == "pandas" else None
            parts = [list(value.columns) if is_frame else value.name, index, value.to_numpy()]
            return {"is": "frame" if is_frame else "series", "items": self.encode(parts, where)}
        if library in ("pandas", "polars") and hasattr(value, "to_list"):
            return self._encode_plain(np.array(value.to_list(), dtype=object), where)
        if not isinstance(value, np.ndarray):
            return None
        if value.dtype.hasobject:
            items = self.encode(value.ravel().tolist(), where)
            return {"is": "objects", "shape": list(value.shape), "items": items}
        self.arrays.append(value)
        return {"is": "array", "file": f"{len(self.arrays) - 1}.npy"}

    def _encode_object(self, value: Any, where: str) -> dict[str, Any]:
        # Repeated splitters hold the class of the splitter that they repeat.
        if isinstance(value, type) and objects.tag_of(value):
            return {"is": "class", "class": objects.tag_of(value)}
        name = objects.tag_of(type(value))
        if name is None:
            raise InputError(
                f"Cannot save {where}: it holds a {type(value).__name__}. Use plain values, "
                "arrays or scikit-learn's splitters there, or save the model with pickle."
            )
        if isinstance(value, Enum):
            return {"is": "enum", "class": name, "value": self.encode(value.value, where)}
        fields = {
            key: self.encode(item, f"{where}.{key}")
            for key, item in objects.fields_of(value).items()
        }
        return {"is": "object", "class": name, "state": fields}


class Decoder:
    """Builds the value that `Encoder` described, with a format's `class_of` and `build`."""

    def __init__(self, archive: zipfile.ZipFile, catalogue: ModuleType) -> None:
        self.archive, self._catalogue = archive, catalogue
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
            case "frame" | "series":
                return _labelled_array(tag == "frame", *items)
            case "class":
                return self._catalogue.class_of(encoded["class"])
            case "enum":
                return self._catalogue.class_of(encoded["class"])(self.decode(encoded["value"]))
            case "object":
                self._catalogue.class_of(encoded["class"])  # This imports the classes in it.
                fields = {key: self.decode(item) for key, item in encoded["state"].items()}
                return self._catalogue.build(encoded["class"], fields)
        raise ValueError(f"Unknown kind of value {tag!r}.")


def _generator(state: dict[str, Any], legacy: bool) -> Any:
    bits = getattr(np.random, _BIT_GENERATORS[_BIT_GENERATORS.index(state["bit_generator"])])()
    if legacy:
        (generator := np.random.RandomState(bits)).set_state(state)
        return generator
    bits.state = state
    return np.random.Generator(bits)


def _labelled_array(is_frame: bool, names: Any, index: list[Any] | None, cells: np.ndarray) -> Any:
    """Rebuild a frame or series, in polars if it has no index or pandas is not installed."""
    if index is not None and find_spec("pandas"):
        import pandas as pd

        if is_frame:
            return pd.DataFrame(cells, index, names).infer_objects()
        return pd.Series(cells, index, name=names)
    if is_frame:
        return pl.DataFrame(cells.tolist(), list(map(str, names)), orient="row")
    return pl.Series(str(names), cells.tolist())
