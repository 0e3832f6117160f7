"""`group_lasso_path`: the solver on a plain numeric matrix, with its input checked."""

from collections.abc import Hashable, Sequence
from numbers import Integral, Real
from operator import ne
from typing import Any

import numpy as np

from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError, check_choice, unknown_name
from crossgrain.core.workers import one_blas_thread
from crossgrain.sparse.families import FAMILIES
from crossgrain.sparse.families.base import read_numbers
from crossgrain.sparse.solver import MAX_ITER, Path, Problem


def group_lasso_path(
    X: Any,
    y: Any,
    groups: Any = None,
    alphas: Any = None,
    loss: str = "squared",
    tol: float = 1e-3,
    *,
    l1_ratio: float = 0.0,
    exposure: Any = None,
    sample_weight: Any = None,
    group_weights: Any = None,
    orthonormalize: bool = False,
    n_alphas: int = 100,
    min_ratio: float | None = None,
    max_iter: int = MAX_ITER,
) -> Path:
    """Fit the sparse group lasso, with an intercept, at each of a sequence of penalties.

    The objective is mean loss + α·Σ w_g·[(1 − ρ)·√p_g·‖b_g‖ + ρ·‖b_g‖₁], where group g has p_g
    columns and weight w_g, and ρ is `l1_ratio`. `X` is taken as it is, with no scaling.

    Parameters
    ----------
    X
        A numeric array or frame with no missing cell.
    y
        Numbers, counts or classes. Classes are sorted, and logistic loss predicts the second of
        two. For Cox, scikit-survival's structured array, or a frame of the event and the time.
    groups
        A label for each column, or lists of column names or positions, where a column in no list
        is a group of its own. By default every column is, which gives the lasso.
    alphas
        Positive penalties, in any order. By default `n_alphas` of them fall geometrically from
        the least that leaves every penalised group at zero.
    loss
        "squared" (RSS / 2n), "logistic", "multinomial", "poisson" or "cox" (with no intercept).
    tol
        The largest violation of the optimality (KKT) conditions, relative to α·√p_g.
    l1_ratio
        0 is the group lasso and 1 is the lasso.
    exposure
        For Poisson loss, the time or size over which each row was counted. The fit is of the rate.
    sample_weight
        Relative weights of the rows.
    group_weights
        A factor on each group's penalty, in the order of the lists or of the labels' first
        columns. 0 leaves a group unpenalised.
    orthonormalize
        Penalise ‖X_g·b_g‖ / √n in place of ‖b_g‖. It needs `l1_ratio=0`.
    n_alphas
        The number of default penalties.
    min_ratio
        The last default penalty as a share of the first: 0.01 if there are more columns than
        rows, else 0.0001.
    max_iter
        The most passes over the groups in use at one penalty.

    Returns
    -------
    Path
        `alphas`, `coefs`, `intercepts` and whether each fit `converged`. If one did not, a
        `ConvergenceWarning` says so too.
    """
    check_choice("loss", loss, tuple(FAMILIES))
    _check_options(tol, n_alphas, min_ratio, max_iter)
    matrix = read_numbers("X", X)
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"X must be a matrix with rows and columns, not of shape {matrix.shape}.")
    n_rows, n_columns = matrix.shape
    family, target = FAMILIES[loss].read(y, n_rows)
    codes = group_codes(groups, list(X.columns) if hasattr(X, "columns") else range(n_columns))
    if sample_weight is not None:
        sample_weight = _weights("sample_weight", sample_weight, n_rows, "rows")
    offset = None
    if exposure is not None:
        if loss != "poisson":
            raise InputError(f"exposure needs loss='poisson', not {loss!r}.")
        offset, sample_weight = _offsets(exposure, target, sample_weight)
    if group_weights is not None:
        group_weights = _weights("group_weights", group_weights, codes.max() + 1, "groups")
    if alphas is not None:
        alphas = np.atleast_1d(read_numbers("alphas", alphas))
        if alphas.ndim != 1 or not len(alphas) or not np.all((alphas > 0) & (alphas < np.inf)):
            raise InputError("alphas must be one or more positive, finite numbers.")
    with one_blas_thread():
        problem = Problem(
            matrix,
            target,
            codes,
            family=family,
            offset=offset,
            sample_weight=sample_weight,
            group_weights=group_weights,
            orthonormalize=orthonormalize,
        )
        if alphas is None:
            alphas = problem.alpha_grid(l1_ratio, n_alphas, min_ratio)
        path = problem.path(alphas, l1_ratio, tol=tol, max_iter=max_iter)
    path.warn_if_unconverged()
    return path


def group_codes(groups: Any, names: Sequence[Hashable]) -> Ints:
    """Number each column's group 0, 1, 2, ..., in the order in which the groups are given.

    `groups` is None, a label for each column, or lists of column names or positions.
    """
    if groups is None:
        return np.arange(len(names))
    if isinstance(groups, str | dict) or not np.iterable(groups):
        raise InputError(f"groups must be a label per column or lists of columns, not {groups!r}.")
    given = groups.tolist() if isinstance(groups, np.ndarray) else list(groups)
    listed = {
        not issubclass(kind, str) and hasattr(kind, "__iter__") for kind in set(map(type, given))
    }
    if listed == {True}:
        return _codes_of_lists(given, names)
    if True in listed:
        raise InputError("groups mixes labels and lists: put every group in a list of its own.")
    if len(given) != len(names):
        raise InputError(f"groups has {len(given):,} labels for {len(names):,} columns.")
    code_of_label = {label: code for code, label in enumerate(dict.fromkeys(given))}
    if None in code_of_label or any(map(ne, code_of_label, code_of_label)):
        raise InputError("groups has a missing label: every column needs one.")
    return np.fromiter(map(code_of_label.__getitem__, given), np.int64, len(given))


def _codes_of_lists(lists: list[Any], names: Sequence[Hashable]) -> Ints:
    position_of_name = {name: position for position, name in enumerate(names)}
    if len(position_of_name) < len(names):
        raise InputError("Columns share a name, so give groups as a label for each column.")
    codes = np.full(len(names), -1)
    for code, members in enumerate(lists):
        if not len(members):
            raise InputError(f"Group {code + 1} has no columns.")
        for member in members:
            position = position_of_name.get(member, member)
            if not isinstance(position, Integral) or not 0 <= int(position) < len(names):
                raise unknown_name("column", member, names)
            if codes[int(position)] not in (-1, code):
                raise InputError(f"Groups overlap: column {member!r} is in more than one.")
            codes[int(position)] = code
    alone = codes < 0
    codes[alone] = len(lists) + np.arange(alone.sum())
    return codes


def _check_options(tol: Any, n_alphas: Any, min_ratio: Any, max_iter: Any) -> None:
    if not (isinstance(tol, Real) and 0 < float(tol) < np.inf):
        raise InputError(f"tol must be a positive number, not {tol!r}.")
    if min_ratio is not None and not (isinstance(min_ratio, Real) and 0 < float(min_ratio) <= 1):
        raise InputError(f"min_ratio must be above 0 and at most 1, not {min_ratio!r}.")
    for name, count in (("n_alphas", n_alphas), ("max_iter", max_iter)):
        if not (isinstance(count, Integral) and int(count) > 0):
            raise InputError(f"{name} must be a positive whole number, not {count!r}.")


def _weights(name: str, values: Any, count: int, of: str) -> Floats:
    weights = read_numbers(name, values)
    if weights.shape != (count,):
        raise InputError(f"{name} must have one value for each of {count:,} {of}.")
    if not np.all((weights >= 0) & (weights < np.inf)) or not weights.any():
        raise InputError(f"{name} must be finite, not negative, and not all zero.")
    return weights


def _offsets(exposure: Any, counts: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return the logarithms of the exposure, and weights that leave out rows that have none."""
    exposure = _weights("exposure", exposure, len(counts), "rows")
    weights = np.ones(len(counts)) if weights is None else weights
    if (impossible := (exposure == 0) & (counts * weights > 0)).any():
        raise InputError(f"Row {impossible.argmax() + 1} has a count, but its exposure is zero.")
    weights = _weights("sample_weight", weights * (exposure > 0), len(counts), "rows")
    return np.log(np.where(exposure > 0, exposure, exposure.max())), weights
