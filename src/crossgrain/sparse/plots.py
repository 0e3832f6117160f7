"""The path and the cross-validation curves of a fitted model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError
from crossgrain.core.plotting import COLORS, MUTED, axes_or_new, finished, label
from crossgrain.core.records import require_indices, require_shape, saved
from crossgrain.sparse.cross_validation import CrossValidation
from crossgrain.sparse.linear import LinearModel
from crossgrain.sparse.training import Training, group_importances

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Yellow and black, the last two colours, are hard to see and mark the choice.
_NAMED_GROUPS = 6
_LINE_STYLES = ("-", "--", ":", "-.")
_ABOVE: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "ncols": 2,
    "frameon": False,
    "fontsize": "small",
}


@saved("group path")
@dataclass(frozen=True)
class GroupPath:
    """The importance of each group that is ever selected, as the penalty falls.

    Attributes
    ----------
    alphas
        The penalties, largest first.
    groups
        Indices into the model's `groups_`.
    leaders
        For each of `groups`, the index in the model's `features_` of its weightiest feature.
    importances
        A row for each penalty, and a column for each of `groups`.
    """

    alphas: Floats
    groups: Ints
    leaders: Ints
    importances: Floats

    @classmethod
    def of(cls, training: Training, alphas: Floats, coefs: Floats) -> "GroupPath":
        importances = group_importances(training, coefs)
        groups = np.flatnonzero(importances.any(axis=0))
        weights = np.abs(coefs).reshape(*coefs.shape[:2], -1).sum(axis=(0, 2))
        order = np.lexsort((-weights, training.groups))
        leaders = order[training.groups[order].searchsorted(groups)]
        return cls(alphas * training.target_scale, groups, leaders, importances[:, groups])


class PathPlots(LinearModel):
    """The plots of a model that chose a point on a path."""

    alpha_: float
    cv_: CrossValidation | None
    path_: GroupPath

    def check_loaded(self) -> None:
        super().check_loaded()
        path = self.path_
        require_shape(path.importances, (len(path.alphas), len(path.groups)), "path_")
        require_shape(path.leaders, path.groups.shape, "path_")
        require_indices(path.groups, len(self.groups_), "path_")
        require_indices(path.leaders, len(self.features_), "path_")

    def plot_path(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each group's importance against the penalty, naming the most important groups."""
        check_is_fitted(self)
        ax, path = axes_or_new(ax), self.path_
        shown = path.alphas > 0
        alphas, importances = path.alphas[shown], path.importances[shown]
        at_choice = path.importances[np.abs(path.alphas - self.alpha_).argmin()]
        order = np.lexsort((-path.importances[-1], -at_choice))
        lines, names = [], []
        for index, color in zip(order[:_NAMED_GROUPS], COLORS, strict=False):
            leader = self.schema_.columns[self.features_[path.leaders[index]].position].name
            n_others = len(self.groups_[path.groups[index]]) - 1
            lines += ax.plot(alphas, importances[:, index], color=color, zorder=3)
            names.append(label(leader, 22) + (f" and {n_others} more" if n_others else ""))
        if len(order) > _NAMED_GROUPS:
            rest_of_paths = importances[:, order[_NAMED_GROUPS:]]
            ax.plot(alphas, rest_of_paths, color=MUTED, linewidth=0.6, alpha=0.6)
        if lines:
            ax.legend(lines, names, **_ABOVE)
        ax.set_ylabel("importance (log-odds)" if is_classifier(self) else "importance")
        return self._penalty_axis(ax)

    def plot_cv(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the held-out error, ± one standard error, against that of a constant prediction."""
        check_is_fitted(self)
        if (cv := self.cv_) is None:
            raise InputError("This model was not cross-validated.")
        if np.isinf(cv.baseline_error):
            raise InputError("The target's squared errors are too large to draw; rescale it.")
        ax = axes_or_new(ax)
        for row, ratio in enumerate(cv.l1_ratios):
            alphas, errors, spread = cv.alphas[row], cv.errors[row], cv.standard_errors[row]
            color, style = COLORS[row % len(COLORS)], _LINE_STYLES[row % len(_LINE_STYLES)]
            name = f"l1_ratio {ratio:g}" if len(cv.l1_ratios) > 1 else "model"
            ax.plot(alphas, errors, style, color=color, label=name)
            ax.fill_between(alphas, errors - spread, errors + spread, color=color, alpha=0.12, lw=0)
        ax.axhline(cv.baseline_error, color=MUTED, label="constant")
        if cv.beats_baseline:
            ax.plot(cv.alphas[cv.best], cv.error, "o", color="black")
        # The error of a badly overfitted model would flatten the part that matters.
        if 0 < 2 * cv.baseline_error < ax.get_ylim()[1]:
            ax.set_ylim(0, 2 * cv.baseline_error)
        ax.legend(**_ABOVE)
        ax.set_ylabel(f"held-out {self._error_name}")
        return self._penalty_axis(ax)

    def _penalty_axis(self, ax: "Axes") -> "Axes":
        if len(drawn := self.path_.alphas[self.path_.alphas > 0]):
            # A logarithmic axis has no place for a penalty of 0.
            ax.axvline(self.alpha_ or drawn[-1], color="black", linewidth=0.8, linestyle="--")
        ax.set_xscale("log")
        ax.xaxis.set_inverted(True)
        ax.set_xlabel("penalty (alpha); the dashed line is the choice")
        return finished(ax)
