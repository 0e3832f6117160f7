"""Which cells are empty, where another column explains it; and blanks that do not apply."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from crossgrain.core.arrays import Floats, Ints, Mask
from crossgrain.core.records import require, saved
from crossgrain.core.text import listing, percent, printable
from crossgrain.table import MISSING, Column, Table
from crossgrain.table.binning import quantile_cuts

_MOST_CELLS, _LEAST_ROWS = 1_000_000, 2_000
_QUANTILES = np.arange(1, 8) / 8
_MOST_LABELS = 100
_SIGNIFICANCE = 0.01
# The evidence in nats with which a second label joins a significant one.
_JOINING = 3
# A column does not apply to rows of which at least this share are blank, if those are
# that share of its blanks. A few labels that happen to be always blank make no rule.
_ALWAYS, _MAIN_SHARE = 0.98, 1 / 3


@saved("blanks")
@dataclass(frozen=True, repr=False)
class Blanks:
    """The rows in which `column` is most often empty, as told by the column `by`.

    Attributes
    ----------
    condition
        Those rows, in words.
    share, share_elsewhere
        Of empty cells, in those rows and in the others.
    p_value
        A bound that allows for every column and condition that was tried.
    inapplicable
        The encoded cells of `by` at which `column` is always empty, and so does not apply.
    """

    column: str
    by: str
    condition: str
    share: float
    share_elsewhere: float
    p_value: float
    inapplicable: tuple[float, ...] = ()

    def check_loaded(self) -> None:
        require(self.column != self.by, "blanks")

    def __repr__(self) -> str:
        if self.inapplicable:
            return printable(f"“{self.column}” does not apply where {self.condition}: it is empty.")
        return printable(
            f"“{self.column}” is empty in {percent(self.share)} of the rows where "
            f"{self.condition}, against {percent(self.share_elsewhere)} of the others."
        )


def explain_blanks(table: Table) -> list[Blanks]:
    """Test each column's gaps against every label, threshold and gap of the other columns."""
    table = table.sample(max(_MOST_CELLS // max(len(table.columns), 1), _LEAST_ROWS), 0)
    missing = np.array([table.is_missing(index) for index in range(len(table.columns))])
    # The blank of a tick box is its second label.
    targets = [i for i, c in enumerate(table.columns) if missing[i].any() and len(c.levels) != 1]
    gaps = np.vstack([missing[targets], np.ones(table.n_rows)], dtype=np.float32)
    totals, terms = missing[targets].sum(axis=1), xlogy(*[np.arange(table.n_rows + 1)] * 2)
    n_tests = len(targets) * sum(1 + min(len(c.levels) or 16, _MOST_LABELS) for c in table.columns)
    # The best explanation of each target so far: a rule goes first, and then the most evidence.
    best: dict[int, Blanks] = {}
    has_rule, most = np.zeros(len(targets), bool), np.zeros(len(targets))
    for by, (column, cells) in enumerate(table if targets else []):
        values, masks = _conditions(column, cells, missing[by])
        counts = (gaps @ masks.T).astype(np.int64)
        counts, sizes = counts[:-1], counts[-1]
        evidence, rates = _evidence(counts, sizes, totals[:, None], terms), counts / sizes.clip(1)
        is_strong = evidence > np.log(n_tests / _SIGNIFICANCE)
        is_label = np.array([sign == "=" and (column.is_labelled or not x) for sign, x in values])
        is_always = is_label & (rates >= _ALWAYS) & (evidence > _JOINING)
        is_rule = (counts * is_always).sum(axis=1) >= _MAIN_SHARE * totals
        is_rule &= (is_strong & is_always).any(axis=1)
        tops = evidence.argmax(axis=1)
        may_win = is_rule | ~has_rule & (is_label[tops] | (evidence.max(axis=1) > most))
        may_win &= is_strong.any(axis=1) & np.not_equal(targets, by)
        for target in np.flatnonzero(may_win).tolist():
            own, top, chosen = evidence[target], tops[target], is_always[target]
            if not is_rule[target]:
                # Other labels join the most telling one if they are more like it than the rest.
                is_like = rates[target] > (rates[target, top] + totals[target] / len(cells)) / 2
                chosen = is_like & (own > _JOINING) & is_label & is_label[top]
                chosen[top] = True
            count, size = counts[target] @ chosen, sizes @ chosen
            rank = is_rule[target], _evidence(count, size, totals[target], terms)
            if rank > (has_rule[target], most[target]):
                has_rule[target], most[target] = rank
                picked = [values[index] for index in np.flatnonzero(chosen)]
                best[target] = Blanks(
                    table.columns[targets[target]].name,
                    column.name,
                    _worded(column, picked),
                    float(count / size),
                    float((totals[target] - count) / (len(cells) - size)),
                    float(n_tests * np.exp(-own[chosen].max())),
                    tuple(value for _, value in picked) if is_rule[target] else (),
                )
    return [best[target] for target in sorted(best, key=lambda target: -most[target])]


def _conditions(
    column: Column, cells: np.ndarray, gaps: Mask
) -> tuple[list[tuple[str, float]], np.ndarray]:
    """Return the sign and value of each condition on a column, and (condition, row) as 0 or 1."""
    if column.is_labelled:
        cuts, amounts = np.empty(0), cells
        equal = np.argsort(-np.bincount(cells[cells >= 0]), kind="stable")[:_MOST_LABELS]
    else:
        amounts = column.amounts(cells)
        cuts, equal = quantile_cuts(amounts, _QUANTILES), np.unique([0.0, *column.special])
    values = [("=" if len(column.levels) == 1 else "empty", float(MISSING))]
    for sign, own in (("=", equal), ("<=", cuts), (">", cuts)):
        values += [(sign, float(value)) for value in own]
    lines = [gaps, cells == equal[:, None], amounts <= cuts[:, None], amounts > cuts[:, None]]
    return values, np.vstack(lines, dtype=np.float32)


def _evidence(counts: Ints, sizes: Ints, totals: Ints, terms: Floats) -> Floats:
    """The log likelihood ratio that some rows have more gaps than the others. `terms` is n ln n."""

    def fit(n_gaps: Ints, n_rows: Ints | int) -> Floats:
        return terms[n_gaps] + terms[n_rows - n_gaps] - terms[n_rows]

    n_rows = len(terms) - 1
    ratios = fit(counts, sizes) + fit(totals - counts, n_rows - sizes) - fit(totals, n_rows)
    return ratios * (counts * n_rows > totals * sizes)


def _worded(column: Column, conditions: list[tuple[str, float]]) -> str:
    sign, value = conditions[0]
    if sign == "empty" or (column.is_labelled and value == MISSING):
        return f"“{column.name}” is empty"
    words = [column.format(value) for _, value in conditions]
    verb = {"=": "is one of" if len(words) > 1 else "is", "<=": "is at most", ">": "is over"}[sign]
    return f"“{column.name}” {verb} {listing(words, 4, str)}"
