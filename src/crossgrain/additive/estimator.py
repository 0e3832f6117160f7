"""The additive regressor and classifier."""

from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crossgrain.additive.effects import Effect, Pair, Reader, Rule
from crossgrain.additive.fitting import Fitting, in_target_units
from crossgrain.additive.growth import Options
from crossgrain.additive.terms import Predictor, Rows, squeezed
from crossgrain.core.arrays import Floats, Ints
from crossgrain.core.errors import InputError, check_choice, unknown_name
from crossgrain.core.progress import stage
from crossgrain.core.records import require
from crossgrain.core.seeds import Seed, sample_rows, spawn_generators
from crossgrain.core.text import number, percent, printable
from crossgrain.core.workers import one_blas_thread
from crossgrain.sparse.base import GroupClassifier, GroupModel, GroupRegressor
from crossgrain.sparse.basis import Basis
from crossgrain.sparse.cross_validation import (
    CrossValidation,
    check_significance,
)
from crossgrain.sparse.folds import make_folds
from crossgrain.table import ColumnTypes, container_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_READ_ROWS = 5000
_SHOWN_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_BASELINE = "(baseline)"


class AdditiveModel(GroupModel):
    """The parameters, the fit and the readings that all losses share."""

    clip = True
    link = "auto"
    predictor_: Predictor
    intercept_: float | Floats
    link_: str
    cv_: CrossValidation
    effects_: dict[str, Effect]
    pairs_: list[Pair]
    rules_: list[Rule]

    def __init__(
        self,
        groups: Any = "auto",
        *,
        max_interactions: int = 25,
        cv: Any = 5,
        significance: float | None = 0.05,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.groups = groups
        self.max_interactions = max_interactions
        self.cv = cv
        self.significance = significance
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_loaded(self) -> None:
        super().check_loaded()
        require(self.predictor_.family.n_classes == len(getattr(self, "classes_", ())), "classes_")
        for column in self.predictor_.columns:
            require(0 <= column.position < self.n_features_in_, "predictor_")
            require(column.part or column == self.schema_.columns[column.position], "predictor_")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        units: Any = None,
        X_unlabeled: Any = None,
        *,
        time: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Fit the model, and measure its error. The arguments are as in `GroupLassoCV.fit`."""
        check_choice("link", self.link, ("auto", "identity", "log"))
        check_significance(self.significance)
        if not (isinstance(self.max_interactions, Integral) and self.max_interactions >= 0):
            raise InputError(f"max_interactions must be 0 or more, not {self.max_interactions!r}.")
        labelled = self._read(X, y, sample_weight, X_unlabeled, exposure, units, time)
        outcomes, random = labelled.outcomes, spawn_generators(self.random_state, 1)[0]
        folds = make_folds(self.cv, outcomes, random)
        with one_blas_thread():
            options = Options(self.link, self.max_interactions)
            fitting = Fitting(labelled, folds, options, random, self.n_jobs)
            self.cv_ = fitting.cross_validate(self.significance)
            with stage("Fitting the model"):
                is_null = not self.cv_.beats_baseline and self.significance is not None
                scaled, covariances = fitting.fit(constant=is_null)
                self.predictor_ = model = in_target_units(scaled, outcomes)
                self.intercept_, self.link_ = squeezed(model.intercept)[()], model.link
                some = sample_rows(fitting.sample.rows.count, _READ_ROWS, random)
                rows, weights = fitting.sample.rows.take(some), fitting.sample.weights[some]
                reader = Reader(model, covariances, outcomes, rows, weights, self._outputs)
                selected = self._keep(reader, fitting.vocabulary.bases, labelled.labels)
                self._keep_p_values(fitting.p_values(scaled, selected), selected)
        return self

    def explain(self, X: Any) -> Any:
        """Split each row's prediction into parts that add up to it.

        Returns
        -------
        table
            The column "(baseline)", and one for each column, pair and rule. Where effects multiply,
            the distance from the baseline is shared out in proportion to their logarithms.
        """
        return self._explain(X, 0, on_scores=False)

    def to_frame(self) -> Any:
        """Return the effect of each label, of a few values of each number, and of each rule.

        The columns are those of `GroupLassoCV.to_frame`, where `coefficient` is on the scale of the
        link, and `change`, `low` and `high` in the target's own units.
        """
        check_is_fitted(self)
        rank = {name: rank for rank, names in enumerate(self.selected_groups_) for name in names}
        rows: list[tuple[str, str, Floats]] = []
        for name, effect in self.effects_.items():
            on_curve = effect.is_amount & effect.column.is_numeric
            shares, labels = effect.shares * on_curve, effect.labels
            shown = ~on_curve
            shown[shares.cumsum().searchsorted(np.multiply(_SHOWN_QUANTILES, shares.sum()))] = True
            numbers = np.stack([effect.scores, effect.change, effect.low, effect.high], axis=1)
            rows += [
                (effect.column.source, f"{name}={labels[at]}", numbers[at])
                for at in np.flatnonzero(shown)
            ]
        for rule in self.rules_:
            column = min((c.column.source for c in rule.conditions), key=rank.__getitem__)
            numbers = np.array([rule.scores, rule.change, rule.low, rule.high])
            rows.append((column, rule.description, numbers))
        rows.sort(key=lambda row: rank[row[0]])
        groups = np.array([rank[row[0]] for row in rows], dtype=np.int64)
        ends = [f"[{c}]" for c in self.classes_] if len(self.predictor_.intercept) > 1 else [""]
        headers = [name + end for name in ("coefficient", "change", "low", "high") for end in ends]
        numbers = np.reshape([row[2] for row in rows], (len(rows), len(headers)))
        return self.container_.result_table(
            {
                "group": groups,
                "importance": self.importances_[groups],
                "column": np.array([row[0] for row in rows], dtype=str),
                "feature": np.array([row[1] for row in rows], dtype=str),
                **dict(zip(headers, numbers.T, strict=True)),
            }
        )

    def plot_effects(self, names: Any = None, figure: "Figure | None" = None) -> "Figure":
        """Draw the effects of the named columns and pairs, or else of the nine most important."""
        check_is_fitted(self)
        every: dict[str, Effect | Pair] = {**self.effects_, **{p.name: p for p in self.pairs_}}
        if names is None:
            clear = [*self.effects_, *(pair.name for pair in self.pairs_ if pair.is_clear)]
            names = sorted(clear, key=lambda name: -every[name].importance)[:9]
        names = [names] if isinstance(names, str) else list(names)
        for name in names:
            if name not in every:
                raise unknown_name("effect of", name, every)
        width = min(len(names), 3) or 1
        height = -(-len(names) // width) or 1
        if figure is None:
            from matplotlib import pyplot

            figure = pyplot.figure(figsize=(4 * width, 3.1 * height), layout="constrained")
        for place, name in enumerate(names, 1):
            every[name].plot(figure.add_subplot(height, width, place))
        if not names:
            figure.text(0.5, 0.5, "No column has an effect.", ha="center")
        return figure

    def _keep(self, reader: Reader, bases: dict[str, Basis], labels: Ints) -> list[int]:
        """Record the effects and importances, and return the selected groups."""
        by_name = reader.importances(lambda _, column: column.name)
        self.effects_ = {name: reader.effect(bases[name], size) for name, size in by_name.items()}
        self.pairs_, self.rules_ = [], []
        coefs = dict(iter(self.predictor_))
        for term, size in reader.importances(lambda term, _: term).items():
            if term.conditions:
                self.rules_.append(reader.rule(term, coefs[term], self.schema_, size))
            elif term.is_interaction:
                self.pairs_.append(reader.pair(term, coefs[term], size))
        groups = reader.importances(lambda _, column: labels[column.position])
        columns = reader.importances(lambda _, column: column.position)
        by_group = np.array([groups.get(group, 0.0) for group in range(len(self.groups_))])
        by_column = np.array([columns.get(position, 0.0) for position in range(len(labels))])
        return self._rank(set(columns), labels, by_group, by_column)

    @property
    def _outputs(self) -> tuple[str, ...]:
        """Name what the predictions measure."""
        if hasattr(self, "classes_"):
            return tuple(f"P({label})" for label in self.classes_[int(len(self.classes_) == 2) :])
        return ("relative hazard" if self.loss == "cox" else self._target_name,)

    def _new_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        return Rows.of(self._encode(X, self.predictor_.columns))

    def _scores(self, X: Any) -> Floats:
        rows = self._new_rows(X)
        return squeezed(self.predictor_.scores(rows))

    def _explain(self, X: Any, output: int | None, *, on_scores: bool) -> Any:
        rows = self._new_rows(X)
        model, parts = self.predictor_, self.predictor_.parts(rows)
        scores = sum(parts.values(), np.tile(model.intercept, (rows.count, 1)))
        slopes = 1.0 if on_scores else model.secants(scores)
        start = model.intercept if on_scores else model.mean(model.intercept[None])
        at = np.arange(rows.count), scores.argmax(axis=1) if output is None else output
        order = [*self.effects_, *(p.name for p in self.pairs_), *map(str, self.rules_)]
        columns = {_BASELINE: np.broadcast_to(start, scores.shape)[at]}
        columns |= {name: (parts[name] * slopes)[at] for name in order if name in parts}
        table = container_of(X).result_table(columns)
        return table.set_axis(X.index) if hasattr(X, "iloc") else table

    def _summary(self) -> tuple[str, list[tuple[str, ...]]]:
        headline, rows = super()._summary()
        claimed = {name for names in self.significant_groups_ or () for name in names}
        found = [
            (p.importance, f"{p.name}: they interact", [self.effects_[n].column for n in p.columns])
            for p in self.pairs_
            if p.is_clear
        ]
        for rule in self.rules_:
            k = np.abs(rule.change).argmax()
            change = f"{'+' * bool(rule.change[k] > 0)}{number(rule.change[k], 2)}"
            text = f"{rule}: {change} in {self.effects_[rule.conditions[0].name].outputs[k]}"
            text += f" on {percent(rule.share)} of the rows"
            found.append((rule.importance, text, [c.column for c in rule.conditions]))
        for importance, text, columns in sorted(found, key=lambda row: -row[0]):
            if all(column.source in claimed for column in columns):
                rows.append((number(importance), printable(text)))
        return headline + "; effects multiply" * (self.link_ == "log"), rows


class AdditiveRegressor(AdditiveModel, GroupRegressor):
    """A curve or a value for each label of each column, with a few rules and pairs.

    A column stays a straight line unless the data ask for more, and is level beyond the fitted
    range. A model that does not beat a constant prediction selects nothing.

    Parameters
    ----------
    groups, loss, column_types
        As in `GroupLasso`.
    link
        With squared loss, whether effects add ("identity") or multiply ("log"). "auto" takes the
        one that fits better.
    max_interactions
        The most rules and pairs, together.
    cv, significance, random_state, n_jobs
        As in `GroupLassoCV`. The folds only measure the model: they choose nothing.

    Attributes
    ----------
    effects_
        An `Effect` for each column or part of one in use, by name, the most important first.
    rules_, pairs_
        Each `Rule` and `Pair`, the most important first.
    link_, intercept_
        The link, and the baseline on its scale.
    cv_
        A `CrossValidation` of one point: the held-out error, and out-of-fold predictions.
    groups_, selected_groups_, importances_, selected_columns_, feature_importances_, wild_cells_
        As in `GroupLasso`.
    p_values_, significant_groups_
        As in `GroupLassoCV`.
    """

    def __init__(
        self,
        groups: Any = "auto",
        loss: str = "squared",
        *,
        link: str = "auto",
        max_interactions: int = 25,
        cv: Any = 5,
        significance: float | None = 0.05,
        column_types: ColumnTypes = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(
            groups,
            max_interactions=max_interactions,
            cv=cv,
            significance=significance,
            column_types=column_types,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.loss = loss
        self.link = link

    def _mean(self, scores: Floats) -> Floats:
        return self.predictor_.mean(scores[:, None])[:, 0]


class AdditiveClassifier(AdditiveModel, GroupClassifier):
    """An additive model of the log-odds of two or more classes.

    The parameters and attributes are those of `AdditiveRegressor`, without `loss` and `link`.
    Importances are in log-odds, and the changes of effects and rules are in probability.

    Attributes
    ----------
    classes_
        The classes, in the order of `predict_proba` and of `cv_.predictions`.
    """

    def explain(self, X: Any, target_class: Any = None, *, probability: bool = False) -> Any:
        """Split each row's `decision_function` into parts that add up to it.

        Parameters
        ----------
        target_class
            Of over two classes, whose score to split; by default each row's most probable one's.
        probability
            With two classes, split the probability of the second in place of its log-odds.
        """
        check_is_fitted(self)
        classes = self.classes_.tolist()
        if (probability and len(classes) > 2) or (target_class is not None and len(classes) == 2):
            raise InputError("probability is for two classes, and target_class for more.")
        if target_class is not None and target_class not in classes:
            raise unknown_name("class", target_class, classes)
        output = None if target_class is None else classes.index(target_class)
        return self._explain(X, output, on_scores=not probability)
