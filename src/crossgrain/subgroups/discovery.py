"""The estimator that finds subgroups."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from crossgrain.core.errors import InputError
from crossgrain.core.text import plural, printable
from crossgrain.subgroups import plots
from crossgrain.subgroups.base import SubgroupEstimator
from crossgrain.subgroups.evaluation import evaluate
from crossgrain.subgroups.findings import columns_of, masks, table_html
from crossgrain.subgroups.inference.serial import calendar_columns
from crossgrain.subgroups.inference.significance import USUAL_LEVEL
from crossgrain.subgroups.targets.classes import ClassCoding
from crossgrain.subgroups.targets.question import Question, as_numbers, read_event, read_question
from crossgrain.table import Table, Target, container_of, encode_target, infer_table
from crossgrain.table.containers import rows_like
from crossgrain.table.structure import find_structure
from crossgrain.table.vectors import target_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SubgroupDiscovery(TransformerMixin, SubgroupEstimator):
    """Find describable groups of rows whose target differs, and would again on new data.

    Parameters
    ----------
    measure
        The score: psr_log, psr_brier, d_log, d_brier, ig_log, ig_brier, wracc or chi2.
    max_depth
        The most columns in a description. An interval on one column counts once.
    top_k
        The most subgroups to return.
    min_support, max_support
        The least and the most rows with a known target in a subgroup. A float below 1 is a share.
    nominal
        "sets" lets a condition list several labels; "equals" allows only one.
    cut_points
        How numbers and dates are cut: "auto", a number of cuts for each column, or "all".
    prior
        The Dirichlet prior β on a subgroup's distribution: one number, or one for each class.
    gamma
        The prior probability γ that a subgroup has a distribution of its own.
    target_type
        "class", "number", or "auto", which takes a few repeated whole numbers for classes.
    target_class
        One class to set against the rest. Only subgroups where it is more frequent are found.
    direction
        For numbers: "higher", "lower", or "any" change of level, spread or shape.
    reference
        The probability of each class, if it is known. Otherwise the table's own is used.
    selection
        "diverse" gives short descriptions, each of which adds to the others. "top" gives the
        plain `top_k` highest scores, descriptions of the same rows included.
    significance
        The chance of reporting anything when there is nothing. None turns every test off.
    weights
        "relative" if only the ratios of `sample_weight` matter, or "counts" if a row of weight w
        stands for w identical rows.
    effort
        Multiplies the budget of work within which the search is exact.
    column_types
        The kind of some columns, by name, in place of what would be inferred.
    random_state
        Seeds the permutation test, and the breaking of ties among a baseline's errors.
    n_jobs
        The number of threads; -1 is every core. It never changes the result.

    Attributes
    ----------
    subgroups_
        The findings, as `Subgroup` objects, best first.
    optimal_
        Whether the search is proven to have missed no better description. If not, the language
        was too large for the budget, and a beam search stood in.
    reference_
        The summary of the target over all rows.
    effects_
        With a treatment, the overall effect of each arm against the control. Otherwise None.
    remainder_
        The `n_known` and `summary` of the rows in no subgroup of a diverse list, if there are any.
    overlap_
        The Jaccard index of each pair of subgroups, for the first 100.
    notes_
        A sentence for each thing that the fit found in the table, and allowed for.
    target_name_, has_baseline_, coding_
        The target's name, whether the fit had a baseline, and how the target was read.
    schema_, set_aside_, n_features_in_, feature_names_in_
        The fitted table's columns, and those that were not used.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> found = SubgroupDiscovery(target_class=0).fit(X, y)
    >>> "proline" in found.subgroups_[0].description
    True
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        baseline: Any = None,
        units: Any = None,
        time: Any = None,
        *,
        treatment: Any = None,
        control: Any = None,
        exposure: Any = None,
        duration: Any = None,
    ) -> Self:
        """Find the subgroups.

        Parameters
        ----------
        X
            The columns that descriptions may use.
        y
            Classes or numbers. A row with no target is described but gives no evidence. For
            survival, scikit-survival's array of (event, time), or a frame of those two columns.
        sample_weight
            A weight for each row.
        baseline
            A model's out-of-sample prediction for each row, to find where that model is wrong.
            For classes, a column of probabilities for each class in sorted order, or one vector:
            the probability of `target_class`, or of the second of two classes.
        units, time
            Each row's unit, whose rows are not independent evidence, and its date or place in
            time. Each is a vector, the name of a column of `X`, None to look for one, or False.
        treatment, control
            Each row's arm, to find where the treatment's effect differs from the overall effect;
            and the label of the control, if that is not evident.
        exposure
            The time or size in which each row's count `y` arose, to find where the rate differs.
        duration
            The time to each row's event or censoring. `y` then tells which of the two it was.

        The last three are vectors, or names of columns of `X`.
        """
        table = self._read_table(X, y)
        table, y, question = read_question(table, y, treatment, control, exposure, duration)
        if question.is_plain:
            target = self._read_target(y, table, self.target_type)
        else:
            self._check_parameters()
            target = self._read_outcome(y, table, question, self.target_type)
        self._discover(table, target, sample_weight, baseline, units, time, question)
        return self

    def _read_outcome(self, y: Any, table: Table, question: Question, target_type: str) -> Target:
        """Read the event, the count, or what a treatment acts on."""
        if question.duration is not None:
            return read_event(y, table, self.target_class)
        if question.exposure is not None:
            return as_numbers(encode_target(y, table, "number"))
        target = encode_target(y, table, target_type if self.target_class is None else "class")
        labels = target.column.levels
        is_amount = len(labels) > 2 and not any(isinstance(label, str) for label in labels)
        return as_numbers(target) if is_amount and self.target_class is None else target

    def transform(self, X: Any) -> Any:
        """Return a column for each subgroup that says which rows of `X` are in it."""
        selected = self._masks(X)
        return rows_like(X, dict(zip(self.get_feature_names_out(), selected, strict=True)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the descriptions, which name the columns of `transform`."""
        check_is_fitted(self)
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        names = [subgroup.description for subgroup in self.subgroups_]
        if len(self._wholes) > 1:  # The same rows may be a finding for each of several arms.
            arms = (subgroup.summary.columns()["arm"] for subgroup in self.subgroups_)
            names = [f"{name} → {arm}" for name, arm in zip(names, arms, strict=True)]
        return np.array(names, dtype=object)

    def evaluate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        baseline: Any = None,
        units: Any = None,
        time: Any = None,
        *,
        treatment: Any = None,
        exposure: Any = None,
        duration: Any = None,
    ) -> Any:
        """Check each finding on new rows, which are given as to `fit`.

        Returns
        -------
        A table with each finding's `size`, `n_known`, `score`, `observed` and `reference` on the
        new rows, the `estimate` that the fit made, a `p_value` corrected for the number of
        findings, and whether it `held`: it differs significantly again, and in the same way.
        """
        selected = self._masks(X)
        if (baseline is not None) != self.has_baseline_:
            raise InputError("evaluate needs a baseline if, and only if, fit had one.")
        coding, table = self.coding_, infer_table(X, target=target_name(y))
        table, y, question = read_question(table, y, treatment, None, exposure, duration)
        for name in ("treatment", "exposure", "duration"):
            if (getattr(question, name) is not None) != (name in getattr(coding, "needs", ())):
                raise InputError(f"evaluate needs the {name} if, and only if, fit had it.")
        is_class = isinstance(coding, ClassCoding) or getattr(coding, "focus", None) is not None
        if question.is_plain:
            chosen = None if is_class else {"special": list(getattr(coding, "special", ()))}
            target = encode_target(y, table, "class" if is_class else "number", chosen=chosen)
        else:
            target = self._read_outcome(y, table, question, "class" if is_class else "number")
        structure = find_structure(table, units, time, question.duration or target)
        outcomes = self._outcomes(self._given(structure, target, sample_weight, baseline, question))
        calendar = calendar_columns(columns_of(self.subgroups_), structure.time_name)
        level = self.significance or USUAL_LEVEL
        checks = evaluate(self.subgroups_, selected, outcomes, level, calendar)
        return container_of(X).result_table(checks)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each subgroup's estimate and 95% interval beside the reference."""
        check_is_fitted(self)
        return plots.plot_estimates(self.subgroups_, self.target_name_, ax)

    def plot_curves(self, index: int = 0, ax: "Axes | None" = None) -> "Axes":
        """Draw the Kaplan–Meier curves of one finding, or of all the rows if there is none."""
        check_is_fitted(self)
        if not self.reference_.curves():
            raise InputError("Kaplan–Meier curves need a survival target.")
        if not self.subgroups_:
            return plots.plot_curves(self.reference_, "all rows", ax)
        subgroup = self.subgroups_[index]
        return plots.plot_curves(subgroup.summary, subgroup.description, ax)

    def plot_overlap(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how many of their rows each two subgroups share."""
        check_is_fitted(self)
        return plots.plot_overlap(self.subgroups_, self.overlap_, ax)

    def _masks(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return masks(self.subgroups_, self._encode(X, columns_of(self.subgroups_)))

    @property
    def _wholes(self) -> list[Any]:
        return getattr(self, "effects_", None) or [self.reference_]

    def _overview(self) -> list[str]:
        sentences = (whole.overall(self.target_name_) for whole in self._wholes)
        return [printable(sentence) for sentence in sentences if sentence]

    def _caption(self) -> str:
        proof = "" if self.optimal_ else "; the search was not exhaustive"
        if not self.subgroups_ and self.significance:
            return f"No subgroup differs by more than chance explains{proof}"
        against = ", against the baseline" if self.has_baseline_ else ""
        return f"{plural(len(self.subgroups_), 'subgroup')}{against}{proof}"

    def __str__(self) -> str:
        if not hasattr(self, "subgroups_"):
            return repr(self)
        lines = [*self._overview(), self._caption()]
        for rank, subgroup in enumerate(self.subgroups_, 1):
            lines.append(f"{rank}. {subgroup!r}")
            if remarks := subgroup.remarks:
                lines.append(" " * len(f"{rank}. ") + " ".join(remarks))
        if rest := self.remainder_:
            lines.append(f"In none of these: {plural(rest.n_known, 'row')}, {rest.summary}")
        return "\n".join([*lines, *map(printable, self.notes_)])

    def _repr_html_(self) -> str:
        if not hasattr(self, "subgroups_"):
            return estimator_html_repr(self)
        caption = " ".join([*self._overview(), f"{self._caption()}.", *self.notes_])
        return table_html(self.subgroups_, caption, self.remainder_)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
