"""Turn columns of text into numbers, dates and labels, with the whole file as evidence."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions, option
from crossgrain.core.text import plural
from crossgrain.io import dates, numbers
from crossgrain.io.labels import BLANKS, read_labels
from crossgrain.io.missing import declared_for
from crossgrain.io.notes import Notes, quoted
from crossgrain.io.numbers import Parsed
from crossgrain.table.schema import NUMERIC_KINDS, Kind
from crossgrain.table.spellings import is_missing_word

_SAMPLE = 120
# Whole numbers with no more values than this may be labels beside a few words: 1, 2, ..., X, Y.
_FEW_NUMBERS = 30
# Unreadable cells as rare as this are slips, which cannot move a finding.
_DAMAGED_SHARE = 0.001
_DIGIT = re.compile(r"\d")
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(?<!to.)(date(time)?|datum|fecha|timestamp|dob|birthdate)($|[\W_]))"
    r"|(?i:(^|_)(at|on|when)$)|[a-z](?<!To)Date$"
    r"|(?i:^(born|created|updated|modified|joined|hired|started|ended|opened|closed)$)"
)
_FLAGGED = re.compile(r"[-\d.,]+( [a-z]{1,3}| ?[*†‡]+| ?[(\[]\w{1,2}[)\]])|[<>≤≥~] ?\d*[.,]\d+")
_CODE = re.compile(r"[A-Z]+[-/.]?\d[\w.]*|\d+-?[A-Z]\w*|\d+([-/.]\d+){2,}|\d+(,\d\d?){2,}")
_WHOLE_CODE = re.compile(rf"{_CODE.pattern}|[a-z]\d+|\d+[a-d]")


@dataclass
class _Candidate:
    """A column of numbers or dates, with its best readings by decimal mark or date order."""

    text: pl.Series
    setting: str
    readings: dict[str, Parsed]


class ColumnReader:
    """Reads the columns of one table.

    `place` words where a row stands in the file. `usual_mark` is the decimal mark that the file's
    format implies. After `read`, `styles` holds each column's decimal mark or date format.
    """

    def __init__(
        self,
        options: ReadOptions,
        kinds: Mapping[str, Kind],
        place: Callable[[int], str],
        usual_mark: str | None,
        notes: Notes,
    ) -> None:
        self.options = options
        self.kinds = kinds
        self.place = place
        self.usual_mark = usual_mark
        self.notes = notes
        self.styles: dict[str, str] = {}
        self._shown: dict[str, set[str]] = {"decimal": set(), "date_order": set()}
        self._missing_words: set[str] = set()

    def read(
        self, cells: pl.DataFrame, *, parse_text: bool = True, mark: str = "."
    ) -> pl.DataFrame:
        """Read the columns. Those that hold floats already were spelled with the decimal `mark`."""
        names = set(cells.columns)
        declared = {name: declared_for(name, names, self.options.missing) for name in names}
        found = [
            self._examine(column, declared[column.name])
            if parse_text and column.dtype == pl.String
            else None
            for column in cells
        ]
        for name, dtype in cells.schema.items():
            if dtype == pl.Float64:
                self._shown["decimal"].add(mark)
                self.styles[name] = mark
        columns = []
        for column, values in zip(cells, found, strict=True):
            name = column.name
            if isinstance(values, _Candidate):
                values = self._settle(values)
            elif values is None and parse_text and column.dtype == pl.String:
                real = self.options.not_missing
                values = read_labels(column, declared[name], real, self._missing_words, self.notes)
            elif values is None:
                values = column
            values = self._without_codes(values, declared[name]).alias(name)
            columns.append(self._numbered_dates(values) if parse_text else values)
        return pl.DataFrame(columns)

    def _examine(self, text: pl.Series, declared: set[str]) -> pl.Series | _Candidate | None:
        """Return a column's values, or its possible readings, or None if it is text."""
        kind = self.kinds.get(text.name)
        if kind in (Kind.IDENTIFIER, Kind.TEXT, Kind.IGNORE):
            return None
        if text.null_count() == len(text):
            return text.cast(pl.Float64)
        is_labelled = kind in (Kind.CATEGORY, Kind.ORDINAL, Kind.MULTI)
        plain = numbers.plain_numbers(text)
        if plain is not None and not numbers.has_leading_zeros(text):
            if plain.dtype == pl.Int64:
                return plain
            if not is_labelled and shows_point(text.drop_nulls().head(_SAMPLE).to_list()):
                self._shown["decimal"].add(".")
                return plain
        if is_labelled:
            return None
        sample = _sample(text, declared)
        if kind not in NUMERIC_KINDS and not any(map(_DIGIT.search, sample)):
            return None
        if (days := dates.iso_dates(text, sample)) is not None:
            self.styles[text.name] = "%Y-%m-%d"
            return days
        text = text.str.strip_chars(BLANKS)
        if declared:
            text = text.set(text.is_in(list(declared)), None)
        if self._are_durations(text, sample):
            candidate = _Candidate(text, "date_order", dates.parse_durations(text))
        elif _most(sample, dates.looks_like_date):
            if kind is None and sample[0][0].isalpha() and dates.are_days_of_months(text):
                return None
            readings = dates.parse_dates(text, sample, self.options.date_order)
            candidate = _Candidate(text, "date_order", readings)
            if all(map(dates.looks_like_time, sample)):  # 18.00.00 has the shape of a date.
                readings |= dates.parse_times(text, sample)
                if min(readings, key=lambda key: readings[key].values.null_count()):
                    del readings[""]
        elif _most(sample, dates.looks_like_time) and any(len(cell) > 4 for cell in sample):
            candidate = _Candidate(text, "date_order", dates.parse_times(text, sample))
        elif _most(sample, self._holds_number) or (sample and kind in (Kind.NUMBER, Kind.COUNT)):
            if kind not in NUMERIC_KINDS and (
                self._are_codes(text) or self._are_picks(text, sample)
            ):
                return None
            candidate = _Candidate(text, "decimal", numbers.parse_numbers(text, sample))
        else:
            return None
        return self._vet(candidate, sample)

    def _holds_number(self, cell: str) -> bool:
        return numbers.looks_like_number(cell) or bool(_FLAGGED.fullmatch(cell))

    def _are_durations(self, text: pl.Series, sample: list[str]) -> bool:
        """Whether the cells are like a clock's, but some are past its range. 45:10 is ambiguous."""
        if not _most(sample, dates.looks_like_duration):
            return False
        beyond = r"^(-\d+|.*days?,? \d+|2[5-9]|[3-9]\d|\d{3,}):\d\d:"
        return self.kinds.get(text.name) is Kind.DURATION or bool(text.str.contains(beyond).any())

    def _are_picks(self, text: pl.Series, sample: list[str]) -> bool:
        if self.options.decimal == "," or not numbers.could_be_picks(sample):
            return False
        cells = [cell for cell in text.unique().drop_nulls() if not is_missing_word(cell)]
        if found := numbers.are_picks(cells):
            remark = f"cells such as 1,3 are lists; {option('decimal', ',')} makes them numbers"
            self.notes.about(text.name, remark)
        return found

    def _are_codes(self, text: pl.Series) -> bool:
        """Whether reading the cells as numbers would lose digits."""
        if numbers.has_leading_zeros(text):
            remark = "leading zeros are kept, so the cells are labels"
            if doubt := bool(text.str.contains(r"\d[.,]\d").any()):
                remark += "; if they are measurements, set the type to number (--type)"
            self.notes.about(text.name, remark, doubt=doubt)
            return True
        long = text.filter(text.str.contains(r"^[-+]?\d{19,}$"))
        overflows = long.cast(pl.Int64, strict=False).null_count() > 0
        return overflows and not text.str.contains(r"\d[.,eE]").any()

    def _vet(self, candidate: _Candidate, sample: list[str]) -> _Candidate | None:
        """Keep the readings that fit best, and deal with the cells that they leave."""
        text, readings = candidate.text, candidate.readings
        if candidate.setting == "decimal" and self.options.decimal == ".":
            readings.pop(",", None)
        fewest = min(parsed.values.null_count() for parsed in readings.values())
        best = {key: p for key, p in readings.items() if p.values.null_count() == fewest}
        values = next(iter(best.values())).values
        left = text.filter(values.is_null()).drop_nulls()
        spellings = left.unique(maintain_order=True).to_list()
        real = self.options.not_missing
        words = {cell for cell in spellings if is_missing_word(cell) and cell not in real}
        if strays := [cell for cell in spellings if cell not in words]:
            n_strays = int((~left.is_in(list(words))).sum())
            if any(cell in real for cell in strays) or not self._drops_strays(
                candidate, values, strays, n_strays
            ):
                return None
            if self.options.flagged == "number" and candidate.setting == "decimal":
                is_stray = text.is_in(strays)
                kept = numbers.parse_numbers(numbers.without_flags(text), [])
                scale = 100 if "%" in next(iter(best.values())).remark else 1
                for key, parsed in best.items():
                    found = kept.get(key, kept["."]).values.set(~is_stray, None)
                    merged = pl.coalesce(parsed.values, found / scale if scale > 1 else found)
                    best[key] = parsed._replace(values=pl.select(merged).to_series())
        elif len(best) == 1 < len(readings) and "" not in best:
            self._shown[candidate.setting].update(best)
        self._missing_words |= words
        self.notes.missing(text.name, words)
        return _Candidate(text, candidate.setting, best)

    def _drops_strays(
        self, candidate: _Candidate, values: pl.Series, strays: list[str], n_strays: int
    ) -> bool:
        """Decide whether cells that cannot be read give way, or make the column text."""
        text, is_number = candidate.text, candidate.setting == "decimal"
        name, noun = text.name, "numbers" if is_number else "dates"
        n_read = values.count()
        code = _WHOLE_CODE if values.dtype == pl.Int64 else _CODE
        rare = n_strays <= max(1, (n_read + n_strays) / 10) and n_read >= 2
        if self.kinds.get(name) in NUMERIC_KINDS:
            measured = True
        elif values.dtype == pl.Time or (is_number and _most(strays, code.fullmatch)):
            return False
        elif is_number:
            varied = values.dtype == pl.Float64 or values.n_unique() > min(
                _FEW_NUMBERS, max(3, n_read / 2)
            )
            flags = all(map(_FLAGGED.fullmatch, strays))
            mostly = values.dtype == pl.Float64 and n_read > n_strays and len(strays) <= 3
            measured = flags or (varied and rare) or (mostly and values.n_unique() > 10)
        else:
            # Dates that are all well formed, but not in one order, are no labels either.
            measured = rare or (n_read > 0 and all(map(dates.looks_like_date, strays)))
            measured &= not all(map(dates.looks_like_time, strays))
        choice = self.options.flagged
        if not measured or choice == "text":
            if n_read > n_strays:
                remark = f"cells such as {quoted(strays[0])} make labels of the {noun}"
                self.notes.about(name, remark)
            return False
        if choice is None:
            place = self.place(int((text == strays[0]).arg_true()[0]))
            like_value = self._holds_number if is_number else dates.looks_like_date
            if n_strays <= _DAMAGED_SHARE * n_read and not any(map(like_value, strays)):
                count = plural(n_strays, "damaged cell")
                remark = f"missing stands for {count}, such as {quoted(strays[0])} on {place}"
                self.notes.about(name, remark, doubt=True)
                return True
            keep = f"{option('flagged', 'number')} to keep the number in such cells, "
            raise InputError(
                f"Column {quoted(name)} holds {noun}, but {place} has {quoted(strays[0])}"
                f"{', which is not one' if is_number else ', which does not fit the others'}. "
                f"Set {keep if is_number else ''}{option('flagged', 'missing')} to read them as "
                f"missing, or {option('flagged', 'text')} to keep the column as text."
            )
        fate = "lose their flags" if choice == "number" and is_number else "are read as missing"
        self.notes.about(name, f"cells that are not plain {noun} {fate}")
        return True

    def _settle(self, candidate: _Candidate) -> pl.Series:
        """Choose among equally good readings: by option, other columns or convention."""
        readings, name = candidate.readings, candidate.text.name
        key, *rivals = readings
        rivals = [k for k in rivals if not readings[k].values.equals(readings[key].values)]
        if rivals:
            key = self._choose(candidate, key, rivals[0])
        parsed = readings[key]
        if key == "," and self.usual_mark and not self.options.decimal:
            self.notes.about(name, "the comma is read as a decimal mark", doubt=True)
        if parsed.remark:
            self.notes.about(name, parsed.remark)
        self.styles[name] = parsed.style
        return parsed.values

    def _choose(self, candidate: _Candidate, first: str, second: str) -> str:
        text, setting, readings = candidate.text, candidate.setting, candidate.readings
        if (chosen := getattr(self.options, setting)) in readings:
            return chosen
        row = int(readings[first].values.ne_missing(readings[second].values).arg_true()[0])
        cell, doubt = text[row], False
        settled = list(self._shown[setting] & readings.keys())
        if setting == "date_order" and not settled and "." in cell[:3]:
            settled = ["dmy"]
        elif setting == "decimal" and text.str.contains(r"^\D*\d{4,}\D*$").any():
            settled = ["," if "," in cell else "."]  # This column does not group its thousands.
        elif setting == "decimal" and not settled and self.usual_mark:
            # Decimals are written to a fixed number of places, unlike 1.234 beside 56.
            doubt = "," not in cell and bool(text.str.contains(r"^\D*\d+\D*$").any())
            if "," not in cell and not doubt:
                return self.usual_mark
            settled = [self.usual_mark]
        if len(settled) == 1:
            other = second if settled[0] == first else first
            remark = f"{quoted(cell)} is read as {readings[settled[0]].values[row]}"
            remark += f"; {option(setting, other)} makes it {readings[other].values[row]}"
            self.notes.about(text.name, remark, doubt=doubt)
            return settled[0]
        raise InputError(
            f"In column {quoted(text.name)}, {quoted(cell)} on {self.place(row)} could be "
            f"{readings[first].values[row]} or {readings[second].values[row]}. "
            f"Set {option(setting, first)} or {option(setting, second)}."
        )

    def _numbered_dates(self, values: pl.Series) -> pl.Series:
        """Read 20240131 or a spreadsheet's 45322 as a date, where the column is named as one."""
        name, kind = values.name, self.kinds.get(values.name)
        is_date = kind is Kind.DATE or (kind is None and _DATE_NAME.search(name))
        if not is_date or not values.dtype.is_numeric():
            return values
        if (parsed := dates.from_numbers(values, sure=kind is Kind.DATE)) is None:
            return values
        self.notes.about(name, parsed.remark, doubt=kind is None and parsed.style == dates.SERIAL)
        self.styles[name] = parsed.style
        return parsed.values.alias(name)

    def _without_codes(self, values: pl.Series, declared: set[str]) -> pl.Series:
        """Make NaN and the declared values null. Numbers match by value: -200 is also -200,0."""
        if values.dtype.is_float() and (total := values.sum()) != total:
            values = values.fill_nan(None)
        if not declared or values.dtype.is_nested() or values.dtype in (pl.Duration, pl.Binary):
            return values
        if not values.dtype.is_numeric():
            is_code = values.cast(pl.String, strict=False).is_in(list(declared))
        else:
            codes = []
            for spelling in declared:
                with suppress(ValueError):
                    codes.append(float(spelling.replace(",", ".")))
            is_code = values.cast(pl.Float64).is_in(pl.Series(codes, dtype=pl.Float64).implode())
        return pl.select(pl.when(~is_code).then(values)).to_series()


def shows_point(cells: Sequence[str]) -> bool:
    """Whether some plain number has a point that cannot be there to group thousands."""
    return any("." in cell and not re.match(numbers.EITHER_MARK, cell) for cell in cells)


def _sample(text: pl.Series, declared: set[str]) -> list[str]:
    """Return trimmed cells from all over a column, without those that may be missing."""

    def known(cells: pl.Series) -> list[str]:
        trimmed = (cell.strip(BLANKS) for cell in cells.to_list())
        return [cell for cell in trimmed if cell not in declared and not is_missing_word(cell)]

    text = text.drop_nulls()
    sample = known(text.gather_every(len(text) // _SAMPLE + 1))
    if len(sample) < _SAMPLE / 8 and len(text) >= _SAMPLE:
        return known(text.unique(maintain_order=True).head(_SAMPLE))
    return sample


def _most(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
