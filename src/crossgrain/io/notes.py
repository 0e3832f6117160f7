"""What the reader decided or skipped, in plain sentences."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from crossgrain.core.text import listing, printable


@dataclass
class Notes:
    """All the sentences, and the `doubts` among them: those that a user should check."""

    sentences: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    _columns_of_remark: dict[tuple[str, bool], list[str]] = field(default_factory=dict)

    def add(self, sentence: str, *, doubt: bool = False) -> None:
        self.sentences.append(sentence)
        if doubt:
            self.doubts.append(sentence)

    def about(self, column: str, remark: str, *, doubt: bool = False) -> None:
        """Remark on a column. `close` makes one sentence of all columns with the same remark."""
        self._columns_of_remark.setdefault((remark, doubt), []).append(column)

    def close(self) -> None:
        for (remark, doubt), columns in self._columns_of_remark.items():
            noun = "column" if len(columns) == 1 else "columns"
            self.add(f"In {noun} {listed(columns)}, {remark}.", doubt=doubt)
        self._columns_of_remark.clear()

    def missing(self, column: str, words: Collection[str]) -> None:
        if named := sorted(set(words) - {""}):
            verb = "is" if len(named) == 1 else "are"
            self.about(column, f"{listed(named)} {verb} read as missing")


def quoted(text: object) -> str:
    """Show a user's text in a sentence."""
    return f"'{printable(text, 60)}'"


def listed(texts: Sequence[object]) -> str:
    """Show the first few of some texts in a sentence."""
    return listing(texts, 4, quoted)
