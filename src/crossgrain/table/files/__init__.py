"""Tables read from files as people save them, and written back as they came."""

from crossgrain.core.read_options import ReadOptions
from crossgrain.table.files.missing import suspect_missing_code
from crossgrain.table.files.reading import Reading, read_file, read_table
from crossgrain.table.files.writing import check_output, write_result, write_table

__all__ = [
    "ReadOptions",
    "Reading",
    "check_output",
    "read_file",
    "read_table",
    "suspect_missing_code",
    "write_result",
    "write_table",
]
