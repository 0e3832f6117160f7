"""Which columns are related even when the others are known."""

from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crossgrain.additive.graph_search import find_links
from crossgrain.core import plotting
from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.display import Summarised
from crossgrain.core.errors import InputError
from crossgrain.core.records import require, require_shape
from crossgrain.core.seeds import Seed, sample_rows
from crossgrain.core.text import plural, printable
from crossgrain.dependence.formulas import Formula, find_formulas
from crossgrain.dependence.serial import Serial
from crossgrain.table import ColumnTypes, TableEstimator
from crossgrain.table.roles import find_structure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_COLUMNS = 5_000
# These show the weakest link that is listed.
_MAX_ROWS = 5_000
_MOST_DRAWN = 48
_DIRECTIONS = {1: "rise together", -1: "move oppositely", 0: "are linked"}
_COLORS = {1: plotting.COLORS[0], -1: plotting.COLORS[5], 0: plotting.MUTED}


class ColumnGraph(Summarised, TableEstimator):
    """Link the columns that are related even when the other columns are known.

    Columns may be of any kind, with any cells missing, and links may be curved.

    Parameters
    ----------
    significance
        At most this share of tables of unrelated columns has a link.
    column_types
        Kinds of column, by name, in place of the inferred ones.
    random_state
        The seed of the sample of a long table.
    n_jobs
        The number of threads; -1 is every core.

    Attributes
    ----------
    links_
        Whether each two input columns are linked directly. The diagonal is False.
    strengths_
        The partial correlation of each link, from 0 to 1, allowing for curves; 0 without a link.
    signs_
        1 where two linked columns rise together when the others are held fixed, -1 where one falls
        as the other rises, and 0 where they have no such direction.
    formulas_
        The exact relations, such as total = a + b + c. Each has `columns`, `n_rows` and `n_broken`.
    """

    links_: Mask
    strengths_: Floats
    signs_: np.ndarray
    formulas_: list[Formula]

    def __init__(
        self,
        *,
        significance: float = 0.05,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.significance = significance
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None, *, units: Any = None, time: Any = None) -> Self:
        """Find the links and formulas among the columns of `X`; `y` is ignored.

        `units` and `time` are each a column's name, a vector, None to find it, or False.
        """
        if not (isinstance(self.significance, Real) and 0 < float(self.significance) < 1):
            raise InputError(f"significance must be between 0 and 1, not {self.significance!r}.")
        table = self._read_table(X)
        if (width := len(table.columns)) > MAX_COLUMNS:
            raise InputError(f"X has {width:,} columns; a graph has at most {MAX_COLUMNS:,}.")
        structure = find_structure(table, units, time)
        rows = sample_rows(table.n_rows, _MAX_ROWS, self.random_state)
        sample, serial = structure.table.take(rows), Serial(structure.time, structure.units)
        self.strengths_ = np.zeros((self.n_features_in_,) * 2)
        self.signs_ = np.zeros(self.strengths_.shape, np.int8)
        for link in find_links(sample, serial.take(rows), self.significance, self.n_jobs):
            pair = [sample.columns[index].position for index in (link.target, link.neighbour)]
            self.strengths_[pair, pair[::-1]], self.signs_[pair, pair[::-1]] = link[2:]
        self.links_ = self.strengths_ > 0
        self.formulas_ = find_formulas(table)
        return self

    def to_frame(self) -> Any:
        """Return a row for each link, the strongest first: its columns, strength and sign."""
        first, second = pairs = self._pairs()
        names = self.schema_.names
        return self.container_.result_table(
            {
                "first": np.array([names[i] for i in first], dtype=str),
                "second": np.array([names[i] for i in second], dtype=str),
                "strength": self.strengths_[pairs],
                "sign": self.signs_[pairs],
            }
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the linked columns round a circle, with a thicker line for a stronger link.

        Of a wide table, only the columns of the strongest links are drawn.
        """
        from matplotlib.lines import Line2D
        from matplotlib.patches import PathPatch
        from matplotlib.path import Path
        from scipy.cluster.hierarchy import leaves_list, linkage

        pairs = np.transpose(self._pairs())
        linked = list(dict.fromkeys(pairs.ravel().tolist()))
        shown = np.array(linked[:_MOST_DRAWN], dtype=np.int64)
        if len(shown) > 2:
            distances = 1 - self.strengths_[np.ix_(shown, shown)][np.triu_indices(len(shown), 1)]
            shown = shown[leaves_list(linkage(distances, "average", optimal_ordering=True))]
        ax, places = plotting.axes_or_new(ax, (7.5, 7.5)), {}
        for index, position in enumerate(shown):
            angle = 2 * np.pi * index / len(shown)
            x, y = places[position] = np.array([np.cos(angle), np.sin(angle)])
            name, turn = plotting.label(self.schema_.names[position], 26), np.degrees(angle)
            style = (
                {"ha": "left", "rotation": turn}
                if x > 0
                else {"ha": "right", "rotation": turn + 180}
            )
            ax.text(1.05 * x, 1.05 * y, name, style, va="center", rotation_mode="anchor", size=8)
            ax.plot(x, y, "o", color="black", ms=3)
        for first, second in pairs[np.isin(pairs, shown).all(axis=1)][::-1]:
            ends, strength = (places[first], places[second]), self.strengths_[first, second]
            bend = np.mean(ends, axis=0) * (0.8 - 0.4 * np.linalg.norm(ends[0] - ends[1]))
            path = Path([ends[0], bend, ends[1]], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
            color = _COLORS[self.signs_[first, second]]
            ax.add_patch(
                PathPatch(
                    path, fill=False, color=color, lw=4 * strength, alpha=0.3 + 0.7 * strength
                )
            )
        keys = [Line2D([], [], color=color, lw=2) for color in _COLORS.values()]
        words = [*list(_DIRECTIONS.values())[:2], "no direction"]
        ax.legend(keys, words, loc="lower right", frameon=False, fontsize=8)
        if len(shown) < len(linked) or not linked:
            ax.set_title(f"{len(shown)} of {plural(len(linked), 'linked column')}", size=9)
        ax.set(xlim=(-1.75, 1.75), ylim=(-1.75, 1.75), aspect="equal")
        ax.set_axis_off()
        return plotting.finished(ax)

    def check_loaded(self) -> None:
        super().check_loaded()
        for name in ("links_", "strengths_", "signs_"):
            require_shape(getattr(self, name), (self.n_features_in_,) * 2, name)
        require(np.isin(self.signs_, list(_DIRECTIONS)).all(), "signs_")

    def _pairs(self) -> tuple[Ints, Ints]:
        """The positions of the two columns of each link, the strongest first."""
        check_is_fitted(self)
        first, second = np.nonzero(np.triu(self.links_))
        order = np.argsort(-self.strengths_[first, second], kind="stable")
        return first[order], second[order]

    def _summary(self) -> tuple[str, list[tuple[str, ...]]]:
        names = [printable(name, 40) for name in self.schema_.names]
        links = [
            (
                f"{self.strengths_[a, b]:.2f}",
                f"{names[a]} and {names[b]} {_DIRECTIONS[self.signs_[a, b]]}",
            )
            for a, b in zip(*self._pairs(), strict=True)
        ]
        formulas = [
            (f"{f.n_broken:,} broken" if f.n_broken else "holds", str(f)) for f in self.formulas_
        ]
        headline = f"{plural(len(links), 'direct link')} and {plural(len(formulas), 'formula')}"
        return headline, [
            ("strength", "columns, with the others held fixed"),
            *formulas[:8],
            *links,
            *formulas[8:],
        ]
