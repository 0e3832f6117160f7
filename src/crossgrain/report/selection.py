"""The part of a report on the groups that predict the target, and the rows where they fail."""

from dataclasses import asdict

import numpy as np

from crossgrain.core.errors import InputError
from crossgrain.core.seeds import Seed
from crossgrain.core.text import listing, number, percent, plural
from crossgrain.groups import FeatureGroups
from crossgrain.report.rows import describe_findings, search_notes
from crossgrain.report.section import Picture, Plain, Section
from crossgrain.sparse import GroupLassoCV, LogisticGroupLassoCV
from crossgrain.subgroups import ClassSummary, NumberSummary, Subgroup, SubgroupDiscovery
from crossgrain.table import Target
from crossgrain.table.containers import result_rows
from crossgrain.table.roles import Roles

Model = GroupLassoCV | LogisticGroupLassoCV

_MAX_FAILURES = 5
# With many rows, any flaw is significant. A failure is off by this share of the subgroup's rows, or
# by this many standard deviations of the model's errors.
_SERIOUS_SHARE = 0.05
_SERIOUS_SHIFT = 0.2


def fit_model(
    roles: Roles, target: Target, groups: FeatureGroups, random_state: Seed, n_jobs: int | None
) -> Model:
    if not target.is_class and not 1e-150 < np.nanmax(np.abs(target.cells)) < 1e150:
        raise InputError(
            f"The target {target.column.name!r} is too large or too small for its squared errors "
            "to be numbers. Give it in other units."
        )
    estimator = LogisticGroupLassoCV if target.is_class else GroupLassoCV
    model = estimator(groups.groups_, random_state=random_state, n_jobs=n_jobs)
    return model.fit(roles.features, target, roles.weights, roles.units)


def describe_model(
    roles: Roles, target: Target, model: Model, random_state: Seed, n_jobs: int | None
) -> Section:
    """Summarise the selected groups, the error beside a constant's, and where the model fails."""
    cv, notes = model.cv_, []
    selected = [
        {
            "columns": columns,
            "used": list(filter(set(columns).__contains__, model.selected_columns_)),
            "importance": importance,
        }
        for columns, importance in zip(model.selected_groups_, model.importances_, strict=True)
    ]
    if cv.n_rows < (n_known := np.count_nonzero(target.known)):
        notes.append(
            f"The penalty was chosen on a random sample of {cv.n_rows:,} of the {n_known:,} rows "
            "with a target."
        )
    if model.wild_cells_:
        notes.append(
            f"Some cells of {listing(list(model.wild_cells_))} lie very far from the rest of their "
            "column. The model took them as the nearest ordinary value."
        )
    failures, errors = [], None
    if selected:
        tested = ~np.isnan(cv.predictions.reshape(len(target.cells), -1)[:, 0])
        found = SubgroupDiscovery(top_k=_MAX_FAILURES, random_state=random_state, n_jobs=n_jobs)
        found.fit(
            roles.features.take(tested),
            Target(target.column, target.cells[tested]),
            sample_weight=None if roles.weights is None else roles.weights[tested],
            baseline=cv.predictions[tested],
            units=None if roles.units is None else roles.units[tested],
        )
        serious = list(filter(_is_serious, found.subgroups_))
        failures = describe_findings(found, serious, target.column.name, tested.sum(), "predicted")
        errors = asdict(found.reference_)
        notes += search_notes(found)
    summary = {
        "headlines": _headlines(target, model, selected, failures),
        "notes": notes,
        "loss": "log loss" if target.is_class else "mean squared error",
        "importance_unit": "log-odds" if target.is_class else f"units of “{target.column.name}”",
        "error": cv.error,
        "standard_error": cv.standard_error,
        "baseline_error": cv.baseline_error,
        "beats_baseline": cv.beats_baseline,
        "p_value": cv.p_value,
        "n_folds": cv.n_folds,
        "alpha": model.alpha_,
        "l1_ratio": model.l1_ratio_,
        "selected_groups": selected,
        "intercept": model.intercept_,
        "coefficients": result_rows(model.to_frame()),
        "errors": errors,
        "failures": failures,
    }
    size = (5.4, 3.7)
    return Section(
        summary, {"path": Picture(model.plot_path, size), "cv": Picture(model.plot_cv, size)}
    )


def _is_serious(failure: Subgroup) -> bool:
    """Whether the model does badly in a subgroup, and not merely differently."""
    summary = failure.summary
    if isinstance(summary, ClassSummary):
        seen, predicted = np.array(summary.shares), np.array(summary.reference)
        rare_and_missed = np.array(summary.lows) > 2 * predicted
        return bool(np.abs(seen - predicted).max() >= _SERIOUS_SHARE or rare_and_missed.any())
    assert isinstance(summary, NumberSummary)
    is_far = abs(summary.mean) >= _SERIOUS_SHIFT * summary.reference_spread
    return summary.spread_change == "wider" or (summary.shift is not None and is_far)


def _headlines(
    target: Target, model: Model, selected: list[Plain], failures: list[Plain]
) -> list[str]:
    cv, name = model.cv_, target.column.name
    if not selected:
        return [
            f"No linear model of the columns predicts “{name}” better than a constant does, "
            "so no group is selected."
        ]
    if target.is_class:
        gain = f"its log loss is {number(cv.error)}, against {number(cv.baseline_error)}"
    else:
        explained = percent(1 - cv.error / cv.baseline_error)
        gain = (
            f"it explains {explained} of the variance: its root mean square "
            f"error is {number(cv.error**0.5)}, against {number(cv.baseline_error**0.5)}"
        )
    used = f"{len(model.selected_columns_):,} of {plural(len(model.schema_.used), 'column')}"
    headlines = [
        f"A linear model on {used}, in {plural(len(selected), 'group')}, predicts “{name}”, led "
        f"by {listing(selected[0]['used'])}. On held-out rows {gain} for a constant."
    ]
    if failures:
        headlines.append(f"That model has a weak spot. {failures[0]['sentence']}")
    return headlines
