"""The scikit-learn base of every estimator: it reads X, and remembers what X was."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.errors import InputError
from crossgrain.core.records import require
from crossgrain.table.containers import Container
from crossgrain.table.schema import Column, Schema
from crossgrain.table.table import ColumnTypes, Table, encode, infer_table
from crossgrain.table.vectors import target_name


class TableEstimator(BaseEstimator):
    """An estimator that takes arrays and frames with mixed types and missing cells.

    Attributes
    ----------
    schema_
        The name and kind of each column of the fitted table.
    set_aside_
        Why each unused column is unused, by name.
    """

    column_types: ColumnTypes
    schema_: Schema
    container_: Container
    set_aside_: dict[str, str]
    n_features_in_: int

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "fit" in vars(cls):
            cls.fit = _whole_or_unfitted(cls.fit)

    def check_loaded(self) -> None:
        """Refuse fitted state whose parts do not fit together. `load` calls this."""
        require(self.n_features_in_ == len(self.schema_.columns), "n_features_in_")

    def _read_table(self, X: Any, y: Any = None) -> Table:
        """Encode the table to fit, and record its columns."""
        table = infer_table(X, self.column_types, None if y is None else target_name(y))
        self.schema_ = table.schema
        self.container_ = table.container
        self.set_aside_ = table.schema.set_aside
        self.n_features_in_ = len(table.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if table.schema.named:
            self.feature_names_in_ = np.array(table.schema.names, dtype=object)
        return table

    def _encode(self, X: Any, columns: Sequence[Column] | None = None, warn: bool = True) -> Table:
        """Encode new rows as the fitted ones were."""
        check_is_fitted(self)
        if Container.of(X) is Container.NUMPY and not isinstance(X, Table):
            shape: tuple[int, ...] = getattr(X, "shape", ())
            if len(shape) == 2 and shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
        return encode(X, self.schema_, columns, warn)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _whole_or_unfitted(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Let a fit that fails or is interrupted leave no mixture of old and new state."""

    @wraps(fit)
    def guarded(self: TableEstimator, *arguments: Any, **options: Any) -> Any:
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            raise

    return guarded
