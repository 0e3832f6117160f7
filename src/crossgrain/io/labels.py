"""Columns of text: which spellings are missing, and which are one label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import polars as pl

from crossgrain.core.read_options import option
from crossgrain.io.missing import ALWAYS_MISSING
from crossgrain.io.notes import Notes, quoted
from crossgrain.table.limits import MAX_LEVELS
from crossgrain.table.spellings import is_missing_word

BLANKS = " \t\r\n\0\x1a\u00a0\u2009\u202f\u3000\u200b\ufeff"
_STRAIGHT_QUOTES = str.maketrans("‘’“”–", "''\"\"-")
_TWO_WAY = [{"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"}]
_LETTER_PAIRS = [*_TWO_WAY, {"m", "f"}]


def tidy(text: str) -> str:
    """Remove the differences that nobody sees: outer blanks, and kinds of space and accent."""
    return unicodedata.normalize("NFC", text.strip(BLANKS)).replace("\u00a0", " ")


def read_labels(
    text: pl.Series,
    declared: Collection[str],
    real: Collection[str],
    missing_elsewhere: Collection[str],
    notes: Notes,
) -> pl.Series:
    """Clean a column of text, and make it Boolean if it says true and false.

    `declared` spellings are missing and `real` ones are not. `missing_elsewhere` are those that
    stand for missing among the file's numbers and dates.
    """
    name = text.name
    if len(text) > MAX_LEVELS and _rarely_repeats(text):
        words = {*ALWAYS_MISSING, *declared, *missing_elsewhere}.difference(real)
        text = text.str.strip_chars(BLANKS)
        return text.set(text.is_in(list(words)), None)
    label_of = {spelling: tidy(spelling) for spelling in text.unique().drop_nulls().to_list()}
    labels = set(label_of.values())
    absent = _missing_labels(labels, missing_elsewhere).difference(real).union(declared)
    notes.missing(name, labels & absent)
    if not (labels := labels - absent):
        return pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    if "NA" in labels and "NA" not in real:
        remark = f"'NA' is kept as a label; if it means missing, set {option('missing', 'NA')}"
        notes.about(name, remark, doubt=not _are_codes(labels))
    if {label.casefold() for label in labels} <= _TWO_WAY[0]:
        truths = [s for s, label in label_of.items() if label.casefold() == "true"]
        gaps = [s for s, label in label_of.items() if label in absent]
        values = text == truths[0] if len(truths) == 1 else text.is_in(truths)
        return values.set(text.is_in(gaps), None) if gaps else values
    usual: dict[str, str] = {}
    if groups := _case_variants(labels):
        counts: Counter[str | None] = Counter()
        for spelling, count in text.alias("spelling").value_counts().rows():
            counts[label_of.get(spelling)] += count
        for group in groups:
            best = min(group, key=lambda label: (-counts[label], label))
            usual.update({label: best for label in group if label != best})
    changes = {
        spelling: None if label in absent else usual.get(label, label)
        for spelling, label in label_of.items()
        if label != spelling or label in absent or label in usual
    }
    times_met = Counter(changes.get(spelling, spelling) for spelling in label_of)
    if merged := sorted(s for s, label in changes.items() if label and times_met[label] > 1):
        example = f"{quoted(merged[0])} is read as {quoted(changes[merged[0]])}"
        notes.about(
            name, f"labels that differ only in case, blanks or punctuation are one: {example}"
        )
    return text.replace(changes) if changes else text


def _rarely_repeats(text: pl.Series) -> bool:
    """Whether a column has so many labels that it will be set aside, and needs no merging."""
    return all(text.head(n).n_unique() > 0.7 * n for n in (500, MAX_LEVELS))


def _missing_labels(labels: Collection[str], missing_elsewhere: Collection[str]) -> set[str]:
    """A word such as NA or None is missing only where the file or the column shows that it is."""
    words = {label for label in labels if is_missing_word(label)}
    others = {label for label in labels if label not in words}
    folded = {label.casefold() for label in others}
    if folded and folded <= _TWO_WAY[0]:
        return words
    missing = words.intersection({*ALWAYS_MISSING, *missing_elsewhere})
    if folded in _TWO_WAY:
        return missing | (words & {"NA"})
    # A sign among signs is a code like its neighbours.
    kept = {"-"} if any(len(label) == 1 and not label.isalnum() for label in others) else set()
    return missing - kept - ({"NA"} if _are_codes(others) else set())


def _are_codes(labels: Collection[str]) -> bool:
    """Whether the labels are like EU, APAC and FR, among which NA is a place."""
    codes = sum(bool(re.fullmatch("[A-Z]{2,5}", label)) for label in labels if label != "NA")
    return codes > 0 and 2 * codes >= len(labels) - ("NA" in labels)


def _case_variants(labels: Collection[str]) -> list[list[str]]:
    """Group the spellings of each word. In short codes, such as Aa and mW, the case matters."""
    variants: dict[str, list[str]] = {}
    for label in labels:
        variants.setdefault(_folded(label), []).append(label)
    is_pair = any(variants.keys() <= pair for pair in _LETTER_PAIRS)
    return [
        group
        for key, group in variants.items()
        if len(group) > 1 and (is_pair or key in ("no", "ok") or _are_one_word(key, group))
    ]


def _folded(label: str) -> str:
    """Remove the differences that come from typing: case, width, blanks, quotes, a full stop."""
    plain = unicodedata.normalize("NFKC", label).translate(_STRAIGHT_QUOTES)
    return " ".join(plain.casefold().split()).removesuffix(".")


def _are_one_word(key: str, labels: Collection[str]) -> bool:
    if re.search(r"[^\W\d]\d|\d[^\W\d]", key) or len(set(filter(str.isalpha, key))) < 3:
        return False
    # LaMesa is LAMESA too, but need not be Lamesa.
    mixed = {" ".join(label.split()) for label in labels if not label.islower() | label.isupper()}
    return len(mixed) <= 1 or not any(re.search("[a-z][A-Z]", label) for label in mixed)
