"""Format 1 of a table's schema."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crossgrain.table.containers import Container
from crossgrain.table.schema import Column, Kind, Schema

BUILDERS: dict[str, Callable[..., Any]] = {
    "table.containers.Container": Container,
    "table.schema.Column": partial(Column, literal=True),
    "table.schema.Kind": Kind,
    "table.schema.Schema": Schema,
}
