"""Groups of dependent columns (Morales, "Group Sparsity with Probabilistic Feature Clustering")."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.display import Summarised
from crossgrain.core.errors import InputError, check_choice
from crossgrain.core.plotting import axes_or_new, finished
from crossgrain.core.progress import stage
from crossgrain.core.records import require, require_indices, require_shape
from crossgrain.core.seeds import Seed, seed_sequence
from crossgrain.core.text import list_names, plural
from crossgrain.core.workers import one_blas_thread
from crossgrain.dependence.inflation import find_serial
from crossgrain.groups.sources import measure_dependence
from crossgrain.groups.threshold import apply_threshold, representative, stability, strength
from crossgrain.groups.xmeans import cluster_columns
from crossgrain.table import ColumnTypes, Container, TableEstimator
from crossgrain.table.containers import Frame
from crossgrain.table.table import locate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each matrix of pairs then takes 3.2 GB.
MAX_COLUMNS = 20_000


class FeatureGroups(Summarised, TransformerMixin, TableEstimator):
    """Cluster a table's columns into groups that depend on each other.

    Parameters
    ----------
    dependence
        What associates two columns. "crosscat": how much they say about each other, where a
        `CrossCat` is sure that they are dependent. "information": the same by the pair's own rows
        alone, which is quicker and gives no stabilities. "same_view": the probability that they
        share a CrossCat view, as in the paper. "correlation": their rank correlation, where it is
        significant. Or a `CrossCat`, which is used as it is if it has been fitted. Or a symmetric
        matrix with entries from -1 to 1, whose signs are ignored.
    n_clusters
        The k of k-means, or "auto" to choose it by BIC.
    threshold
        A cluster whose mean association is lower falls apart into single columns. "auto" is 0.25
        but for "same_view" and a matrix, for which it is 0.5.
    column_types
        Kinds of column, by name, in place of the inferred ones.
    random_state
        The seed of CrossCat and of k-means++.
    n_jobs
        The number of threads; -1 is every core.

    Attributes
    ----------
    groups_
        The names of each group's columns: the largest group first, and single columns last.
    labels_
        Each input column's index in `groups_`, or -1 if it is set aside.
    clusters_
        Each input column's cluster before the threshold, or -1 if it is set aside.
    dependence_
        The dependence probability, correlation or given entry of each pair of input columns.
    ties_
        How strongly each pair of input columns is associated, from 0 to 1. This is what is
        clustered.
    signs_
        1 where two associated columns rise together, -1 where one falls as the other rises, and 0
        where they have no such direction.
    strengths_
        The mean association inside each group; NaN for a single column.
    stabilities_
        The share of each group's pairs that a chain keeps in one view, averaged over the chains;
        NaN for a single column, and without CrossCat.
    representatives_
        The name of the column that stands for each group.
    threshold_
        The threshold that was applied.
    """

    groups_: list[list[str]]
    labels_: Ints
    clusters_: Ints
    dependence_: Floats
    ties_: Floats
    signs_: np.ndarray
    strengths_: Floats
    stabilities_: Floats
    representatives_: list[str]
    threshold_: float

    def __init__(
        self,
        dependence: Any = "crosscat",
        *,
        n_clusters: int | str = "auto",
        threshold: float | str = "auto",
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.dependence = dependence
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None, *, units: Any = None, time: Any = None) -> Self:
        """Find the groups among the columns of `X`; `y` is ignored.

        `units` and `time` are each a column's name, a vector, None to find it, or False.
        """
        table = self._read_table(X)
        self._check(table.n_rows, len(table.columns))
        seed = int(seed_sequence(self.random_state).generate_state(1)[0])
        serial = find_serial(table, units, time)
        with one_blas_thread():
            found = measure_dependence(self.dependence, table, serial, seed, self.n_jobs)
            k = None if self.n_clusters == "auto" else int(self.n_clusters)
            with stage("Grouping columns"):
                clusters = cluster_columns(found.association, k, seed)
        self.threshold_ = found.threshold if self.threshold == "auto" else float(self.threshold)
        groups = apply_threshold(found.association, clusters, self.threshold_)

        positions = np.array([column.position for column in table.columns])
        self.dependence_ = self._among_inputs(found.matrix, positions)
        self.ties_ = self._among_inputs(found.association, positions)
        self.signs_ = self._among_inputs(found.signs, positions, np.int8)
        self.clusters_ = np.full(self.n_features_in_, -1)
        self.clusters_[positions] = clusters
        self.labels_ = np.full(self.n_features_in_, -1)
        for label, members in enumerate(groups):
            self.labels_[positions[members]] = label
        names = [column.name for column in table.columns]
        known = np.array([1 - table.is_missing(index).mean() for index in range(len(names))])
        self.groups_ = [[names[member] for member in members] for members in groups]
        self.strengths_ = np.array([strength(found.association, members) for members in groups])
        self.stabilities_ = np.array([stability(found.views, members) for members in groups])
        self.representatives_ = [names[representative(found.association, g, known)] for g in groups]
        return self

    def transform(self, X: Any) -> Any:
        """Keep one representative column of each group, with its cells as they are."""
        self._encode(X, ())
        frame = Frame(X)
        columns = [self.schema_.find(name) for name in self.representatives_]
        cells = frame.data.iloc if frame.container is Container.PANDAS else frame.data
        kept = cells[:, locate(frame, self.schema_, columns)]
        chosen = getattr(self, "_sklearn_output_config", {})
        wanted = chosen.get("transform", get_config()["transform_output"])
        if wanted == "pandas" and frame.container is Container.POLARS:
            # scikit-learn would convert it through one array, and lose the columns' types.
            return Container.PANDAS.result_table({s.name: s.to_numpy() for s in kept})
        return kept

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that `transform` returns."""
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return names[[self.schema_.find(name).position for name in self.representatives_]]

    def to_frame(self) -> Any:
        """Return a row for each group: its size, strength, stability, representative, columns."""
        check_is_fitted(self)
        return self.container_.result_table(
            {
                "group": np.arange(len(self.groups_)),
                "size": [len(names) for names in self.groups_],
                "strength": self.strengths_,
                "stability": self.stabilities_,
                "representative": self.representatives_,
                "columns": self.groups_,
            }
        )

    def plot(self, kind: str = "thresholded", ax: "Axes | None" = None) -> "Axes":
        """Draw `ties_` as one of the paper's three heatmaps.

        Parameters
        ----------
        kind
            The order of the columns: as "given", "clustered", or "thresholded" into groups.
        ax
            Where to draw; by default a new figure.
        """
        from crossgrain.core.heatmap import draw_heatmap

        check_is_fitted(self)
        check_choice("kind", kind, ("given", "clustered", "thresholded"))
        order, labels = np.flatnonzero(self.labels_ >= 0), None
        if kind != "given":
            labels = self.clusters_ if kind == "clustered" else self.labels_
            is_single = np.bincount(labels[order])[labels[order]] == 1
            order = order[np.lexsort((self.clusters_[order], is_single))]
            labels = labels[order]
        ax = axes_or_new(ax, (7, 6))
        names = [self.schema_.columns[position].name for position in order]
        image = draw_heatmap(ax, self.ties_[np.ix_(order, order)], names, labels)
        ax.figure.colorbar(image, ax=ax, shrink=0.6, label="Association")
        return finished(ax)

    def check_loaded(self) -> None:
        super().check_loaded()
        n_columns, n_groups = self.n_features_in_, len(self.groups_)
        for name in ("labels_", "clusters_"):
            require_shape(getattr(self, name), (n_columns,), name)
        for name in ("dependence_", "ties_", "signs_"):
            require_shape(getattr(self, name), (n_columns, n_columns), name)
        for name in ("strengths_", "stabilities_", "representatives_"):
            require_shape(getattr(self, name), (n_groups,), name)
        require_indices(self.labels_, n_groups, "labels_", start=-1)
        require_indices(self.clusters_[self.labels_ >= 0], n_columns, "clusters_")
        require(set(self.representatives_).union(*self.groups_) <= {*self.schema_.names}, "groups_")

    def _among_inputs(self, matrix: Floats, positions: Ints, dtype: type = float) -> np.ndarray:
        """Add the columns that were set aside, and a diagonal of ones."""
        whole: np.ndarray = np.zeros((self.n_features_in_,) * 2, dtype)
        whole[np.ix_(positions, positions)] = matrix
        np.fill_diagonal(whole, 1)
        return whole

    def _check(self, n_rows: int, n_columns: int) -> None:
        if n_columns == 0:
            reason = "1 sample is too few" if n_rows == 1 else "each is set aside"
            raise InputError(f"There are no columns to group: {reason}.")
        if n_columns > MAX_COLUMNS:
            raise InputError(f"X has {n_columns:,} columns; at most {MAX_COLUMNS:,} are grouped.")
        k, threshold = self.n_clusters, self.threshold
        if k != "auto" and not (isinstance(k, Integral) and 1 <= int(k) <= n_columns):
            raise InputError(
                f"n_clusters must be 'auto' or from 1 to the number of columns in use "
                f"(n_features = {n_columns}), not {k!r}."
            )
        if threshold != "auto" and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise InputError(f"threshold must be 'auto' or from 0 to 1, not {threshold!r}.")

    def _summary(self) -> tuple[str, list[tuple[str, ...]]]:
        rows = [
            (f"{mean:.2f}", list_names(names))
            for names, mean in zip(self.groups_, self.strengths_, strict=True)
            if len(names) > 1
        ]
        singles = plural(len(self.groups_) - len(rows), "single column")
        return f"{plural(len(rows), 'group')} and {singles}", [("strength", "columns"), *rows]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
