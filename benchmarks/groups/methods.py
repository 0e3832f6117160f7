"""The methods that the study compares. Each fits on some rows and predicts others."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, LassoCV
from sklearn.model_selection import KFold

import crossgrain as cg
from crossgrain.core.arrays import Floats, Ints

# Shared by all methods, so that the luck of the folds is no part of their differences.
FOLDS = KFold(5, shuffle=True, random_state=0)


class Outcome(NamedTuple):
    """The test rows' predictions, and the norm of each column's standardised coefficients."""

    predicted: Floats
    weights: Floats | None


def methods(X: pd.DataFrame, y: Floats, learned: dict[str, Any]) -> dict[str, Callable]:
    """Return each method, by name, as a function of the training rows and the test rows."""
    ours, labels = partial(grouped, X, y), learned["CrossCat"]
    shuffled = np.random.default_rng(0).permutation(labels)
    return {
        "CrossCat": partial(ours, groups=labels),
        "labelled only": ours,
        "correlation": partial(ours, groups=learned["correlation"]),
        "hierarchical": partial(ours, groups=learned["hierarchical"]),
        "random": partial(ours, groups=shuffled),
        "whole": partial(ours, groups=labels, l1_ratio=0),
        "half": partial(ours, groups=labels, l1_ratio=0.5),
        "orthonormal": partial(ours, groups=labels, orthonormalize=True),
        "no null test": partial(ours, groups=labels, significance=None),
        "no groups": partial(ours, groups=None, l1_ratio=1),
        "lasso": partial(plain, LassoCV(cv=FOLDS), indicators(X), y),
        "elastic net": partial(plain, ElasticNetCV(cv=FOLDS), indicators(X), y),
        "imputed lasso": partial(plain, LassoCV(cv=FOLDS), indicators(learned["imputed"]), y),
        "CrossCat alone": partial(crosscat_alone, X, y),
    }


def grouped(X: pd.DataFrame, y: Floats, train: Ints, test: Ints, **options: Any) -> Outcome:
    model = cg.GroupLassoCV(cv=FOLDS, n_jobs=1, **options).fit(X.iloc[train], y[train])
    positions, scales = zip(*((f.position, f.scale) for f in model.features_), strict=True)
    squares = np.bincount(positions, (model.coef_ * scales) ** 2, X.shape[1])
    return Outcome(model.predict(X.iloc[test]), np.sqrt(squares))


def indicators(X: pd.DataFrame) -> pd.DataFrame:
    """Encode the labels, and name each feature by the position of its column."""
    blocks = [pd.get_dummies(X[[name]]).astype(float) for name in X]
    positions = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return pd.DataFrame(np.hstack(blocks), columns=positions)


def plain(model: Any, encoded: pd.DataFrame, y: Floats, train: Ints, test: Ints) -> Outcome:
    """Fit a scikit-learn model on standardised features, with means in the missing cells."""
    seen = encoded.iloc[train]
    varies = (seen.max() > seen.min()).to_numpy()
    scaled = np.nan_to_num(encoded.to_numpy() - seen.mean().to_numpy())[:, varies]
    scaled /= scaled[train].std(axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(scaled[train], y[train])
    squares = np.bincount(encoded.columns[varies], model.coef_**2, encoded.columns[-1] + 1)
    return Outcome(model.predict(scaled[test]), np.sqrt(squares))


def crosscat_alone(X: pd.DataFrame, y: Floats, train: Ints, test: Ints) -> Outcome:
    """Impute the target. This fit sees targets, so it is made for each split, and kept short."""
    target = np.full(len(y), np.nan)
    target[train] = y[train]
    table = pd.concat([X, pd.Series(target, X.index, name="target")], axis=1)
    model = cg.CrossCat(n_chains=4, n_sweeps=8, init="data", n_jobs=1).fit(table)
    return Outcome(model.impute(table.iloc[test])["target"].to_numpy(float), None)
