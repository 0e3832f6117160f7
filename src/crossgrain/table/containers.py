"""Arrays, pandas frames and polars frames: their columns in, and results back in the same form."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.core.records import saved
from crossgrain.table.cells import Cells, from_numpy, from_pandas, from_polars
from crossgrain.table.names import unique_names


@saved("container")
class Container(StrEnum):
    """The library that holds the caller's data."""

    NUMPY = "numpy"
    PANDAS = "pandas"
    POLARS = "polars"

    @classmethod
    def of(cls, data: object) -> "Container":
        pandas = sys.modules.get("pandas")
        if pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series):
            return cls.PANDAS
        if isinstance(data, pl.DataFrame | pl.LazyFrame | pl.Series):
            return cls.POLARS
        return cls.POLARS if hasattr(data, "__arrow_c_stream__") else cls.NUMPY

    def result_table(self, columns: Mapping[str, Sequence[Any] | np.ndarray]) -> Any:
        """Build a table of results: pandas for a caller who uses pandas, else polars."""
        if self is Container.PANDAS:
            import pandas

            return pandas.DataFrame(dict(columns))
        return pl.DataFrame(dict(columns), strict=False)


class Frame:
    """The caller's table, read one column at a time and never changed."""

    def __init__(self, data: Any) -> None:
        self.container = Container.of(data)
        if self.container is Container.NUMPY:
            data = _as_array(data)
        elif isinstance(data, pl.LazyFrame):
            data = data.collect()
        elif self.container is Container.POLARS and not isinstance(data, pl.DataFrame | pl.Series):
            data = pl.DataFrame(data)
        if len(data.shape) != 2:
            raise InputError(
                f"Expected a table with rows and columns, got shape {data.shape}. "
                "Reshape your data with X.reshape(-1, 1) if it is a single column."
            )
        self.data = data
        self.n_rows, n_columns = data.shape
        self.index = data.index if self.container is Container.PANDAS else None
        self.named = self.container is not Container.NUMPY
        if self.named:
            is_pandas = self.container is Container.PANDAS
            self.names = unique_names(data.columns.tolist() if is_pandas else data.columns)
        else:
            self.names = [f"x{position}" for position in range(n_columns)]

    @staticmethod
    def of(data: Any) -> "Frame":
        return data if isinstance(data, Frame) else Frame(data)

    def column(self, position: int) -> Any:
        """Return one column as the caller's library holds it."""
        if self.container is Container.NUMPY:
            return self.data[:, position]
        if self.container is Container.POLARS:
            return self.data.to_series(position)
        return self.data.iloc[:, position]

    def cells(self, position: int, time_zone: str | None = None) -> Cells:
        return vector_cells(self.column(position), time_zone)

    def all_cells(self) -> Iterator[Cells]:
        """Read each column in turn, which pandas does in less than half the time of `cells`."""
        if Container.of(self.data) is Container.PANDAS:
            return (from_pandas(column) for _, column in self.data.items())
        return map(self.cells, range(len(self.names)))


def vector_cells(vector: Any, time_zone: str | None = None) -> Cells:
    """Read one series, array or list."""
    if isinstance(vector, pl.Series):
        return from_polars(vector, time_zone)
    if hasattr(vector, "factorize"):
        return from_pandas(vector, time_zone)
    return from_numpy(_as_array(vector))


def rows_like(data: Any, columns: Mapping[str, np.ndarray]) -> Any:
    """Return new columns for the rows of `data`: in its container, and with its index."""
    container = Container.of(data)
    if container is Container.NUMPY:
        return np.column_stack(list(columns.values())) if columns else np.empty((len(data), 0))
    if container is Container.POLARS:
        return pl.DataFrame(dict(columns)) if columns else pl.DataFrame(height=Frame(data).n_rows)
    return sys.modules["pandas"].DataFrame(dict(columns), index=data.index)


def result_rows(result: Any) -> list[dict[str, Any]]:
    """List the rows of a table that `Container.result_table` built."""
    return result.to_dicts() if isinstance(result, pl.DataFrame) else result.to_dict("records")


def _as_array(data: Any) -> np.ndarray:
    if hasattr(data, "tocsr"):
        raise InputError("A sparse matrix is not supported: pass X.toarray().")
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(f"Expected data, got the name {data!r}. Read a file with read_table.")
    if isinstance(data, dict):
        raise InputError("Expected a table, got a dict. Make it a pandas or polars DataFrame.")
    array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    # NumPy turns a list that mixes text and numbers into text.
    mixed = isinstance(data, list | tuple) and array.dtype.kind == "U"
    return np.array(data, dtype=object) if mixed else array
