"""Tables read from files as people save them, and written back as they came."""

from crossgrain.core.read_options import ReadOptions
from crossgrain.io.reading import Reading, read_file, read_table
from crossgrain.io.writing import output_format, write_result, write_table

__all__ = [
    "ReadOptions",
    "Reading",
    "output_format",
    "read_file",
    "read_table",
    "write_result",
    "write_table",
]
