"""The kinds of column. Each is one `ColumnKind`, and the first that recognises a column has it."""

from crossgrain.table.kinds.aside import Constant, Empty, Identifier, Ignore, Text
from crossgrain.table.kinds.dates import Date, Duration, Time
from crossgrain.table.kinds.labels import Boolean, Category
from crossgrain.table.kinds.multi import Multi
from crossgrain.table.kinds.numbers import Count, Number
from crossgrain.table.kinds.ordinal import Ordinal
from crossgrain.table.schema import KINDS

KINDS.update(
    (rules.kind, rules())
    for rules in (
        *(Ignore, Empty, Constant, Boolean, Ordinal, Multi, Text, Identifier, Category),
        *(Date, Time, Duration, Count, Number),
    )
)
