"""Results as a notebook shows them."""

from collections.abc import Sequence
from html import escape

from crossgrain.core.text import printable


def html_table(caption: str, rows: Sequence[Sequence[str]]) -> str:
    """Build a table whose first row is its header, and in which all text stays text."""
    lines = []
    for index, row in enumerate(rows):
        tag = "td" if index else "th"
        cells = (f'<{tag} style="text-align:left">{escape(printable(c))}</{tag}>' for c in row)
        lines.append(f"<tr>{''.join(cells)}</tr>")
    # The classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(printable(caption))}</p>'
        f"<table>{''.join(lines)}</table></div>"
    )
