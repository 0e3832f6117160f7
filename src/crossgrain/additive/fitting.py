"""From labelled rows to a model: measure it on folds, fit it on all rows, and test its groups."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from crossgrain.additive.evidence import Fit
from crossgrain.additive.growth import FEW_OUTPUTS, Options, Recipe, as_amounts
from crossgrain.additive.refit import refit, scores_of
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

_SEARCH_ROWS = 20_000
# Below this many cells, a fit is mostly Python, and threads only wait for each other.
_MIN_CELLS_FOR_THREADS = 100_000

# A model, and what the one for all rows is made from: its fit and its vocabulary.
Searched = tuple[Predictor, tuple[Fit, Vocabulary] | None]


class Fitting:
    """A whole model for each fold, and one for all rows, whose terms are chosen on a sample.

    Attributes
    ----------
    sample, vocabulary
        The fit that chose the terms for all rows, and what it chose from.
    """

    def __init__(
        self,
        labelled: Labelled,
        folds: list[Fold],
        options: Options,
        random: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        table, outcomes, self._labels = labelled
        self._outcomes, self._rows, self._folds, self._random = (
            outcomes,
            Rows.of(table),
            folds,
            random,
        )
        n_cells = len(outcomes) * len(table.columns)
        self._n_jobs = n_jobs if n_cells >= _MIN_CELLS_FOR_THREADS else 1
        everyone = np.arange(len(outcomes))
        searches, search_of = _share_searches(outcomes, [everyone, *(f.train for f in folds)])
        with stage("Cross-validating", len(searches)) as advance:
            if len(outcomes) <= _SEARCH_ROWS:
                with Workers(Recipe.of(labelled, options), self._n_jobs) as workers:
                    found = workers.map(_fit_rows, enumerate(searches), advance)
            else:
                with Workers(options, self._n_jobs) as samplers:
                    samples = (_sample(labelled, rows, random) for rows in searches)
                    found = samplers.map(_fit_sample, enumerate(samples), advance)
        self._models = [found[search][0] for search in search_of[1:]]
        assert found[0][1] is not None
        self.sample, self.vocabulary = found[0][1]

    def cross_validate(self, significance: float | None) -> CrossValidation:
        """Test each fold's model on its held-out rows."""
        outcomes, folds, models = self._outcomes, self._folds, self._models
        if len(outcomes) <= _SEARCH_ROWS:
            scores = [_held_out(m, self._rows, fold) for m, fold in zip(models, folds, strict=True)]
        else:
            with Workers(self._rows, self._n_jobs) as workers:
                scores = scores_of(models, [fold.test for fold in folds], workers)
        for at, model in enumerate(models):
            if model.family != outcomes.family:
                scores[at] = model.mean(scores[at]) - outcomes.target_mean / outcomes.target_scale
            scores[at] = squeezed(scores[at])
        error, deviation = pool(outcomes, folds, fold_errors(outcomes, folds, scores)[:, None])
        tried = Tried(np.zeros(1), np.zeros((1, 1)), error[None], deviation[None], (0, 0))
        scored, features = (outcomes, folds), self._broad_features
        cv = judge(outcomes, folds, scores, scored, features, tried, significance, self._random)
        return replace(cv, n_rows=self.sample.rows.count)

    def fit(self, *, constant: bool) -> tuple[Predictor, list[Floats]]:
        """Return the model of all rows, and its covariances."""
        sample, outcomes, rows = self.sample, self._outcomes, self._rows
        if constant or not sample.coefs:
            return Fit(outcomes, rows).predictor(), []
        # Many classes would each take a pass over all rows.
        if sample.rows.count == rows.count or sample.family.n_outputs > FEW_OUTPUTS:
            outcomes, rows = sample.outcomes, sample.rows
        elif sample.family != outcomes.family:
            outcomes = as_amounts(outcomes)
        with Workers(rows, self._n_jobs) as workers:
            model, covariances = refit(sample, outcomes, workers)
        return _finished(model, outcomes, sample.rows, self._outcomes), covariances

    def p_values(self, model: Predictor, selected: list[int]) -> Floats:
        table, labels, rows = self.vocabulary.table, self._labels, self.sample.rows
        if not selected:
            return np.ones(labels.max() + 1)

        def part_of(group: int) -> Floats:
            names = {column.name for column in table.columns if labels[column.position] == group}
            return model.part_of(names, rows)

        ordered = (sorted(set(term.columns), key=lambda c: c.name) for term in model.terms)
        pairs = list(dict.fromkeys(pair for own in ordered for pair in combinations(own, 2)))
        outcomes, scores, bases = self.sample.outcomes, model.scores(rows), self.vocabulary.bases
        return group_p_values(table, labels, outcomes, scores, part_of, selected, pairs, bases)

    def _broad_features(self) -> Training:
        """The lines and first bends, in which the global null test looks for weak effects."""
        bases, rows = self.vocabulary.bases.values(), self.vocabulary.rows
        each = [rows.places(b.points).read(np.hstack([b.line, b.curve[:, :2]])) for b in bases]
        positions = np.repeat([b.points.column.position for b in bases], [len(f.T) for f in each])
        groups = np.unique(self._labels[positions], return_inverse=True)[1]
        # The test is the same on either link, so the sample's outcomes are relabelled.
        outcomes = replace(self.sample.outcomes, family=self._outcomes.family)
        return Training.of(outcomes, np.hstack(each), groups=groups)


def in_target_units(model: Predictor, outcomes: Outcomes) -> Predictor:
    """Undo the standardising of the target."""
    if model.family != outcomes.family:
        shift = float(np.log(outcomes.target_scale))
        return replace(model, intercept=model.intercept + shift, ceiling=model.ceiling + shift)
    coefs = tuple(coef * outcomes.target_scale for coef in model.coefs)
    intercept = model.intercept * outcomes.target_scale + outcomes.target_mean
    return replace(model, coefs=coefs, intercept=intercept)


def _share_searches(outcomes: Outcomes, allowed: list[Ints]) -> tuple[list[Ints], list[int]]:
    """Return the rows of each search for terms, and the search of each set of allowed rows.

    A search sees only a sample of a long table. So several sets share one, where the rows that
    they have in common fill as large a sample, of every class. Fewer units or times would not do.
    """
    if len(outcomes) <= _SEARCH_ROWS or outcomes.units is not None or outcomes.is_serial:
        return allowed, list(range(len(allowed)))
    n_classes = outcomes.family.n_classes
    classes = outcomes.target if n_classes else np.zeros(len(outcomes), np.int64)

    def sample_size(rows: Ints) -> float:
        return np.bincount(classes[rows]).clip(max=_SEARCH_ROWS / max(n_classes, 1)).sum()

    searches, search_of = [allowed[0]], [0]
    for rows in allowed[1:]:
        common = rows[np.isin(rows, searches[-1], kind="table")]
        if sample_size(common) >= max(sample_size(rows), sample_size(searches[-1])):
            searches[-1] = common
        else:
            searches.append(rows)
        search_of.append(len(searches) - 1)
    return searches, search_of


def _sample(labelled: Labelled, rows: Ints, random: np.random.Generator) -> Labelled:
    table, outcomes, labels = labelled
    sample = sample_for_search(outcomes.take(rows), [], _SEARCH_ROWS, random)[0]
    return Labelled(table.take(outcomes.rows.searchsorted(sample.rows)), sample, labels)


def _fit_sample(options: Options, task: tuple[int, Labelled]) -> Searched:
    index, sample = task
    return _fit_rows(Recipe.of(sample, options), (index, np.arange(len(sample.outcomes))))


def _fit_rows(recipe: Recipe, task: tuple[int, Ints]) -> Searched:
    """The first search is the one for all rows."""
    fit = recipe.fit(task[1], is_fold=task[0] > 0)
    model = _finished(fit.predictor(), fit.outcomes, fit.rows, recipe.outcomes)
    return model, None if task[0] else (fit, recipe.vocabulary)


def _held_out(model: Predictor, rows: Rows, fold: Fold) -> Floats:
    """Score a fold. Its knots span all rows, but its curves are level beyond its training rows."""
    cells = {column.name: rows.cells[column.name][fold.test] for column in model.columns}
    for column in model.columns:
        if column.is_numeric:
            own, seen = cells[column.name], column.amounts(rows.cells[column.name][fold.train])
            own[column.amounts(own) < np.fmin.reduce(seen)] = np.fmin.reduce(seen)
            own[column.amounts(own) > np.fmax.reduce(seen)] = np.fmax.reduce(seen)
    return model.scores(Rows(cells, len(fold.test)))


def _finished(model: Predictor, fitted: Outcomes, rows: Rows, given: Outcomes) -> Predictor:
    """Give hazards against the average row, and keep products of effects within what was seen."""
    if not model.family.has_intercept:
        return replace(model, intercept=model.intercept - model.scores(rows).mean())
    if model.family != given.family:
        return replace(model, ceiling=float(np.log(fitted.target.max())))
    return model
