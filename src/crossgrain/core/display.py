"""Results as `print` and a notebook show them."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from crossgrain.core.text import printable

_MAX_ROWS = 20


class Summarised:
    """Prints a fitted estimator as a headline and a short table. `repr` stays scikit-learn's."""

    def _summary(self) -> tuple[str, list[tuple[str, ...]]]:
        """Return the headline, and the rows of the table with its header first."""
        raise NotImplementedError

    def __str__(self) -> str:
        if not hasattr(self, "schema_"):
            return repr(self)
        headline, rows = self._shown()
        lines = [f"{first:>10}  {second}" for first, second in rows]
        return "\n".join([headline, *lines])

    @property
    def _repr_html_(self) -> Callable[[], str]:
        return self._html if hasattr(self, "schema_") else super()._repr_html_  # type: ignore[misc]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def _html(self) -> str:
        return html_table(*self._shown())

    def _shown(self) -> tuple[str, list[tuple[str, ...]]]:
        headline, rows = self._summary()
        if len(rows) > _MAX_ROWS + 2:
            rows = [*rows[: _MAX_ROWS + 1], ("", f"and {len(rows) - 1 - _MAX_ROWS:,} more")]
        return f"{type(self).__name__}: {headline}", rows if len(rows) > 1 else []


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
