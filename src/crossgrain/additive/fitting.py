"""From labelled rows to a model: measure it on folds, fit it on all rows, and test its groups."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from crossgrain.additive.evidence import Fit, refit
from crossgrain.additive.growth import Recipe, as_amounts
from crossgrain.additive.rules import Rules
from crossgrain.additive.terms import Predictor, Rows, squeezed
from crossgrain.additive.vocabulary import Vocabulary
from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.progress import stage
from crossgrain.core.workers import Workers
from crossgrain.sparse.base import Labelled
from crossgrain.sparse.cross_validation import CrossValidation, Tried, fold_errors, judge, pool
from crossgrain.sparse.folds import Fold, sample_for_search
from crossgrain.sparse.significance import group_p_values
from crossgrain.sparse.training import Outcomes, Training

_SEARCH_ROWS = 30_000
# Below this many cells, a fit is mostly Python, and threads only wait for each other.
_MIN_CELLS_FOR_THREADS = 100_000


class Fitting:
    """The rows and folds of one fit. On a long table, terms are chosen on a sample of them."""

    def __init__(
        self,
        labelled: Labelled,
        folds: list[Fold],
        link: str,
        max_interactions: int,
        random: np.random.Generator,
    ) -> None:
        table, self._outcomes, self._labels = labelled
        self._rows, self._folds, self._random = Rows.of(table), folds, random
        sample, self._sampled = sample_for_search(self._outcomes, folds, _SEARCH_ROWS, random)
        if sample is not self._outcomes:
            table = table.take(self._outcomes.rows.searchsorted(sample.rows))
        self.vocabulary = Vocabulary(table, self._labels, sample.weights)
        rules = Rules(table) if max_interactions and len(table.columns) > 1 else None
        self._recipe = Recipe(self.vocabulary, rules, sample, link, max_interactions)

    def cross_validate(self, significance: float | None, n_jobs: int | None) -> CrossValidation:
        """Make a whole model from each fold's training rows, and test it on the others."""
        outcomes, folds, n_rows = self._outcomes, self._folds, len(self._recipe.outcomes)
        n_jobs = n_jobs if n_rows * len(self.vocabulary.bases) >= _MIN_CELLS_FOR_THREADS else 1
        with (
            stage("Cross-validating", len(folds)) as advance,
            Workers(self._recipe, n_jobs) as workers,
        ):
            models = workers.map(_fit_fold, [fold.train for fold in self._sampled], advance)
        scores = []
        for model, fold in zip(models, folds, strict=True):
            own = model.scores(self._rows.take(fold.test))
            if model.family != outcomes.family:
                own = model.mean(own) - outcomes.target_mean / outcomes.target_scale
            scores.append(squeezed(own))
        error, deviation = pool(outcomes, folds, fold_errors(outcomes, folds, scores)[:, None])
        tried = Tried(np.zeros(1), np.zeros((1, 1)), error[None], deviation[None], (0, 0))
        scored, features = (outcomes, folds), self._broad_features
        cv = judge(outcomes, folds, scores, scored, features, tried, significance, self._random)
        return replace(cv, n_rows=n_rows)

    def fit(self, *, constant: bool) -> tuple[Fit, Predictor, list[Floats]]:
        """Return the sample's fit, and the model of all rows with its covariances."""
        sample, outcomes = self._recipe.outcomes, self._outcomes
        if constant:
            fit = Fit(outcomes, self._rows)
            return fit, fit.predictor(), []
        fit = self._recipe.fit(np.arange(len(sample)))
        if sample is outcomes:
            model, covariances = refit(fit, fit.outcomes, fit.rows)
        else:
            everyone = outcomes if fit.family == outcomes.family else as_amounts(outcomes)
            model, covariances = refit(fit, everyone, self._rows)
        return fit, _finished(model, fit, outcomes), covariances

    def p_values(self, fit: Fit, model: Predictor, selected: list[int]) -> Floats:
        table, labels = self.vocabulary.table, self._labels

        def part_of(group: int) -> Floats:
            names = {column.name for column in table.columns if labels[column.position] == group}
            return model.part_of(names, fit.rows)

        ordered = (sorted(set(term.columns), key=lambda c: c.name) for term in model.terms)
        pairs = list(dict.fromkeys(pair for own in ordered for pair in combinations(own, 2)))
        scores, bases = model.scores(fit.rows), self.vocabulary.bases
        return group_p_values(table, labels, fit.outcomes, scores, part_of, selected, pairs, bases)

    def _broad_features(self) -> Training:
        """The lines and first bends, in which the global null test looks for weak effects."""
        bases, rows = self.vocabulary.bases.values(), self.vocabulary.rows
        each = [rows.places(b.points).read(np.hstack([b.line, b.curve[:, :2]])) for b in bases]
        positions = np.repeat([b.points.column.position for b in bases], [len(f.T) for f in each])
        groups = np.unique(self._labels[positions], return_inverse=True)[1]
        return Training.of(self._recipe.outcomes, np.hstack(each), groups=groups)


def in_target_units(model: Predictor, outcomes: Outcomes) -> Predictor:
    """Undo the standardising of the target."""
    if model.family != outcomes.family:
        shift = float(np.log(outcomes.target_scale))
        return replace(model, intercept=model.intercept + shift, ceiling=model.ceiling + shift)
    coefs = tuple(coef * outcomes.target_scale for coef in model.coefs)
    intercept = model.intercept * outcomes.target_scale + outcomes.target_mean
    return replace(model, coefs=coefs, intercept=intercept)


def _fit_fold(recipe: Recipe, rows: Ints) -> Predictor:
    fit = recipe.fit(rows)
    return _finished(fit.predictor(), fit, recipe.outcomes)


def _finished(model: Predictor, fit: Fit, outcomes: Outcomes) -> Predictor:
    """Give hazards against the average row, and keep products of effects within what was seen."""
    if not model.family.has_intercept:
        return replace(model, intercept=model.intercept - model.scores(fit.rows).mean())
    if model.family != outcomes.family:
        return replace(model, ceiling=float(np.log(fit.outcomes.target.max())))
    return model
