"""Arrays and frames in; one typed, encoded table out."""

from crossgrain.table import kinds as kinds
from crossgrain.table.binning import pool_rare_levels
from crossgrain.table.containers import Container
from crossgrain.table.estimator import TableEstimator
from crossgrain.table.schema import MISSING, UNSEEN, Column, Kind, Schema
from crossgrain.table.table import ColumnTypes, Table, container_of, encode, infer_table
from crossgrain.table.vectors import Target, encode_target, encode_weights

__all__ = [
    "MISSING",
    "UNSEEN",
    "Column",
    "ColumnTypes",
    "Container",
    "Kind",
    "Schema",
    "Table",
    "TableEstimator",
    "Target",
    "container_of",
    "encode",
    "encode_target",
    "encode_weights",
    "infer_table",
    "pool_rare_levels",
]
