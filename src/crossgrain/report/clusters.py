"""Describe the row clusters of CrossCat's views as rules."""

import numpy as np

from crossgrain.core.arrays import Floats
from crossgrain.crosscat import CrossCat
from crossgrain.report.pairs import SURE_DEPENDENCE
from crossgrain.report.section import Plain
from crossgrain.subgroups import SubgroupDiscovery
from crossgrain.table import Table

_MAX_CLUSTERS = 5
_MIN_CLUSTER_SHARE = 0.03
_MIN_CLUSTER_ROWS = 5


def describe_views(table: Table, crosscat: CrossCat, dependence: Floats) -> list[Plain]:
    """Give a rule for each large cluster of each view in which some pair of columns is related.

    There are no p-values: the clusters came from the same columns as the rules.
    """
    views = []
    for view in crosscat.views_:
        positions = [table.schema.find(name).position for name in view.columns]
        if np.triu(dependence[np.ix_(positions, positions)], 1).max() < SURE_DEPENDENCE:
            continue
        own = table.without(set(table.schema.names) - set(view.columns))
        sizes = np.bincount(view.row_clusters)
        large = sizes >= max(_MIN_CLUSTER_ROWS, _MIN_CLUSTER_SHARE * table.n_rows)
        shown = np.flatnonzero(large & (sizes < table.n_rows))[:_MAX_CLUSTERS]
        rules = [_best_rule(own, view.row_clusters == cluster) for cluster in shown]
        if clusters := [rule for rule in rules if rule is not None]:
            n_clusters = np.count_nonzero(sizes)
            views.append({"columns": view.columns, "n_clusters": n_clusters, "clusters": clusters})
    return views


def _best_rule(table: Table, members: np.ndarray) -> Plain | None:
    found = SubgroupDiscovery(
        measure="ig_brier",
        max_depth=2,
        top_k=1,
        target_class=True,
        selection="top",
        significance=None,
        effort=0.01,  # A rule need only be good, and its precision and recall say how good.
        n_jobs=1,
    ).fit(table, members)
    if not found.subgroups_:
        return None
    rule = found.subgroups_[0]
    hits = np.count_nonzero(rule.mask(table) & members)
    if 2 * hits < max(rule.size, members.sum()):  # Such a rule is more wrong than right.
        return None
    return {
        "size": members.sum(),
        "share_of_rows": members.mean(),
        "rule": rule.description,
        "precision": hits / rule.size,
        "recall": hits / members.sum(),
    }
