"""The part of a report on which columns go together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.text import listing, plural
from crossgrain.dependence.correlation import correlations
from crossgrain.groups import FeatureGroups
from crossgrain.report.plain import Plain
from crossgrain.report.question import structure_of
from crossgrain.table import Table
from crossgrain.table.binning import ranks
from crossgrain.table.roles import Roles

# The dependence between columns is plain long before this many rows.
_MAX_ROWS = 10_000
_MAX_CLOSEST = 6
# Of a wider table, the most connected columns are in the heatmap, and in the matrix for programs.
_MAX_MAPPED, _MAX_IN_MATRIX = 400, 1_000
# An uncorrelated pair has at most this correlation, and beyond it as much information as a
# correlation of _HIDDEN carries.
_MAX_CORRELATION, _HIDDEN = 0.25, 0.3
_DOUBT = 0.05
_MAX_PAIRS, _MAX_CANDIDATES = 3, 200
_MIN_SHARED_ROWS, _MAX_POINTS = 30, 400


@dataclass(frozen=True)
class ColumnSample:
    """The features in a sample of the rows. The target takes no part, so it cannot leak."""

    table: Table
    structure: dict[str, Any]
    run: dict[str, Any]

    @classmethod
    def of(cls, roles: Roles, run: dict[str, Any]) -> "ColumnSample":
        rows = roles.sample_rows(_MAX_ROWS, run["random_state"])
        return cls(roles.features.take(rows), structure_of(roles, rows), run)

    def fit(self, estimator: Any, *parameters: Any) -> Any:
        return estimator(*parameters, **self.run).fit(self.table, **self.structure)


def describe_columns(sample: ColumnSample, found: FeatureGroups, graph: Any) -> Plain:
    """Summarise the groups, each column's closest others, and the pairs that correlation misses."""
    names = [column.name for column in sample.table.columns]
    positions = np.array([column.position for column in sample.table.columns])
    block = np.ix_(positions, positions)
    strengths, signs = found.ties_[block], found.signs_[block]
    # Where no two columns are associated at all, a direct link is more likely chance than not.
    has_links = graph is not None and np.triu(strengths, 1).any()
    links = graph.links_[block] if has_links else np.zeros(strengths.shape, bool)
    groups = [
        {"columns": [name, *(other for other in columns if other != name)], "strength": strength}
        for name, columns, strength in zip(
            found.representatives_, found.groups_, found.strengths_, strict=True
        )
        if len(columns) > 1
    ]

    def related(i: int, others: Ints) -> list[Plain]:
        return [
            {
                "column": names[j],
                "strength": round(strengths.item(i, j), 2),
                "sign": int(signs[i, j]),
            }
            for j in others.tolist()
        ]

    neighbours = {}
    for i, name in enumerate(names):
        order = np.argsort(-strengths[i], kind="stable")
        order = order[order != i]
        label = found.labels_[positions[i]]
        neighbours[name] = {
            "closest": related(i, order[strengths[i, order] > 0][:_MAX_CLOSEST]),
            "direct": [names[j] for j in order[links[i, order]]],
            "group": label if label < len(groups) else None,
        }
    # Among many true associations a few false ones pass, and those are never correlated.
    is_sure = (1 - found.dependence_[block]) * np.count_nonzero(strengths) < _DOUBT
    pairs = _uncorrelated_pairs(sample.table, strengths * (is_sure & (signs == 0)))
    kept = _most_connected(strengths.sum(axis=1), _MAX_IN_MATRIX)
    return {
        "headlines": _headlines(
            names, strengths, signs, groups, pairs, len(sample.table.schema.columns)
        ),
        "notes": [],
        "groups": groups,
        "single_columns": [columns[0] for columns in found.groups_ if len(columns) == 1],
        "neighbours": neighbours,
        "uncorrelated_pairs": pairs,
        "n_rows": sample.table.n_rows,
        "names": [names[i] for i in kept],
        "dependence": found.dependence_[np.ix_(positions[kept], positions[kept])].round(3),
        "heatmap": _heatmap(
            names, strengths, signs, found.clusters_[positions], found.labels_[positions]
        ),
    }


def _most_connected(connections: Floats, limit: int) -> Ints:
    return np.sort(np.argsort(-connections, kind="stable")[:limit])


def _heatmap(
    names: list[str], strengths: Floats, signs: Ints, clusters: Ints, groups: Ints
) -> Plain:
    """The associations in percent, and the paper's three orders of them with their blocks."""
    kept = _most_connected(strengths.sum(axis=1), _MAX_MAPPED)
    views = {"given": {"order": np.arange(len(kept)), "blocks": []}}
    clusters, groups = clusters[kept], groups[kept]
    first_group = np.array([groups[clusters == cluster].min() for cluster in clusters])
    for view, labels in (("clustered", clusters), ("thresholded", groups)):
        order = np.lexsort((labels, first_group, np.bincount(labels)[labels] == 1))
        starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)[1:]
        views[view] = {"order": order, "blocks": np.column_stack([starts, sizes])[sizes > 1]}
    block = np.ix_(kept, kept)
    percents = np.rint(strengths[block] * np.where(signs[block] < 0, -100, 100)).astype(int)
    return {"names": [names[i] for i in kept], "percents": percents, "views": views}


def _uncorrelated_pairs(table: Table, strengths: Floats) -> list[Plain]:
    """List numeric pairs that are associated but hardly correlated, with some of their points."""
    is_numeric = np.array([column.is_numeric for column in table.columns])
    kept = _most_connected(strengths.max(axis=1) * is_numeric, _MAX_MAPPED)
    kept = kept[is_numeric[kept]]
    if len(kept) < 2:
        return []
    table, strengths = table.select([table.columns[i] for i in kept]), strengths[np.ix_(kept, kept)]
    rough = abs(correlations(table.sample(_MAX_POINTS, 0)).trends)
    likely = np.triu((strengths >= _HIDDEN) & (rough < _MAX_CORRELATION), 1)
    pairs: list[Plain] = []
    for i, j in np.argwhere(likely)[np.argsort(-strengths[likely], kind="stable")][
        :_MAX_CANDIDATES
    ]:
        names = [table.columns[k].name for k in (i, j)]
        values = np.array([table.columns[k].amounts(table.cells[k]) for k in (i, j)])
        values = values[:, ~np.isnan(values).any(axis=0)]
        if values.shape[1] < _MIN_SHARED_ROWS or any({*names} & {*p["columns"]} for p in pairs):
            continue
        with np.errstate(all="ignore"):
            values /= abs(values).max(axis=1, keepdims=True)
            ranked = np.array(list(map(ranks, values)))
            plain, correlation = np.corrcoef(values)[0, 1], np.corrcoef(ranked)[0, 1]
        is_hidden = 1 - strengths[i, j] ** 2 <= (1 - _HIDDEN**2) * (1 - correlation**2)
        if is_hidden and max(abs(plain), abs(correlation)) < _MAX_CORRELATION:
            # Equal values are spread over their ranks, or their dots would hide each other.
            some = values[:, np.random.default_rng(0).permutation(len(values.T))[:_MAX_POINTS]]
            jitter = np.random.default_rng(1).random(some.shape)
            points = (np.lexsort((jitter, some)).argsort() + 0.5) / len(some.T)
            figures = {"strength": strengths[i, j], "rank_correlation": correlation}
            pairs.append({"columns": names, **figures, "ranks": points.round(2)})
        if len(pairs) == _MAX_PAIRS:
            break
    return pairs


def _headlines(
    names: list[str],
    strengths: Floats,
    signs: Ints,
    groups: list[Plain],
    pairs: list[Plain],
    width: int,
) -> list[str]:
    n, apart = len(names), np.triu(strengths, 1)
    headlines = ["No group of related columns was found."]
    if groups:
        largest = max((group["columns"] for group in groups), key=len)
        grouped = sum(len(group["columns"]) for group in groups)
        how_many = f"{grouped:,} of the" if grouped < n else "All" if n > 2 else "The"
        headlines = [
            f"{how_many} {n:,} columns{' in use' * (n < width)} fall into "
            f"{plural(len(groups), 'group')} of related columns. "
            f"{'It' if len(groups) == 1 else 'The largest'} holds {listing(largest)}."
        ]
    i, j = np.unravel_index(apart.argmax(), apart.shape)
    if apart.any() and signs[i, j] and (len(groups) != 1 or len(groups[0]["columns"]) > 2):
        way = "rise together" if signs[i, j] > 0 else "move in opposite directions"
        headlines.append(
            f"The closest two are {listing([names[i], names[j]])}, which {way} "
            f"({strengths[i, j]:.2f} on a scale from 0 to 1)."
        )
    return headlines + [
        f"{listing(pair['columns'])} are related in a way that correlation misses."
        for pair in pairs[:1]
    ]
