"""Files of SPSS, Stata and SAS, with their value labels and their declared missing codes."""

import io
import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.io.notes import Notes
from crossgrain.io.source import check_cells

# Each format's reader in pyreadstat, and how its files start.
_STARTS = {
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}


def statistical_format(content: bytes) -> str | None:
    return next((form for form, start in _STARTS.items() if re.match(start, content)), None)


def read_statistical(content: bytes, form: str, encoding: str | None, notes: Notes) -> pl.DataFrame:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            "Files of SPSS, Stata and SAS need pyreadstat: pip install 'crossgrain[stats]'."
        ) from None
    read = getattr(pyreadstat, f"read_{form}")
    try:
        # Only with `user_missing` does it tell which codes SPSS declares as missing.
        kept = {"user_missing": True} if form == "sav" else {}
        _, declared = read(
            io.BytesIO(content), metadataonly=True, encoding=encoding, output_format="dict", **kept
        )
        check_cells(declared.number_rows or 1, declared.number_columns)
        frame, _ = read(io.BytesIO(content), encoding=encoding, output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"The file is damaged, cut short or in another encoding ({error})."
        ) from None
    for name in declared.missing_ranges:
        notes.about(name, "the codes that the file declares as missing are read as missing")
    labels = declared.variable_value_labels
    return pl.DataFrame([_values(column, labels.get(column.name, {}), notes) for column in frame])


def _values(codes: pl.Series, labels: Mapping[Any, str], notes: Notes) -> pl.Series:
    """Give codes their labels, in the codes' order. A scale with labelled ends stays numbers."""
    if codes.dtype == pl.String:
        codes = codes.replace("", None)
    elif codes.dtype.is_float():
        codes = codes.fill_nan(None)
        if codes.count() and ((codes == codes.round()) & (codes.abs() < 2**53)).all():
            codes = codes.cast(pl.Int64)
    if not labels:
        return codes
    used = codes.drop_nulls().unique().sort().to_list()
    if 2 * sum(code in labels for code in used) <= len(used):
        return codes
    notes.about(codes.name, "codes are read as their labels")
    texts = [labels.get(code) or str(code) for code in used]
    return codes.replace_strict(used, texts, return_dtype=pl.Enum(list(dict.fromkeys(texts))))
