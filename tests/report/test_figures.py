"""Every figure in a report's sentences, worked out again from the table by reading the words.

A sentence must match a form as a whole, so a figure that no check reads fails the test.
"""

import re

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar

import crossgrain as cg
from tests.report.conftest import case, trial

FIGURE = r"[-+]?\d(?:[\d,]*\d)?(?:\.\d+)?%?"
WORDS = r"(“.+?)"
# How a sentence states a share, a mean, a rate or a survival curve's height.
STATEMENTS = {
    "share": "“([^“]+)” is (\\w+) for # of the rows",
    "mean": "“([^“]+)” averages #",
    "rate": "[Tt]he rate of “([^“]+)”(?: events)? is # per (?:([\\d,]+) units|unit) of “([^“]+)”",
    "free": "[Ww]hen “([^“]+)” reaches ([\\d,]+), # have had no event",
}


def read(form, text):
    """The figures (#) and other groups of a text that has this form, or None."""
    found = re.fullmatch(form.replace("#", f"({FIGURE})"), text)
    return found and found.groups()


def amount(text):
    return float(text.rstrip("%").replace(",", "")) / (100 if text.endswith("%") else 1)


def shows(text, value):
    """Whether a printed figure is the value, rounded."""
    step = 10 ** -len(text.rstrip("%").partition(".")[2]) / (100 if text.endswith("%") else 1)
    return abs(amount(text) - value) <= 0.5001 * step


def check(texts, values):
    assert [(t, v) for t, v in zip(texts, values, strict=True) if not shows(t, v)] == []


def meets(cells, words):
    """The rows of which "is {words}" is true."""
    if words in ("empty", "missing", "known"):
        return cells.is_null().to_numpy() != (words == "known")
    if not cells.dtype.is_numeric():
        labels = re.split(", | or | nor ", re.sub("^(not|neither) ", "", words))
        is_denied = words.startswith(("not ", "neither "))
        return (cells.is_in(labels) != is_denied).fill_null(False).to_numpy()
    x, ends = cells.to_numpy(), list(map(amount, re.findall(FIGURE, words)))
    return {
        "#": x == ends[0],
        "at most #": x <= ends[0],
        "over #": x > ends[0],
        "over # but at most #": (x > ends[0]) & (x <= ends[-1]),
        "over # to #": (x > ends[0]) & (x <= ends[-1]),
        "# to #": (x >= ends[0]) & (x <= ends[-1]),
    }[re.sub(FIGURE, "#", words)]


def where(table, words):
    parts = re.findall(r"“(.+?)” is (.+?)(?= and “|$)", words)
    return np.all([meets(table[name], rest) for name, rest in parts], axis=0)


def kaplan_meier(events, times, horizon):
    failed = np.unique(times[events & (times <= horizon)])
    return np.prod([1 - (events & (times == t)).sum() / (times >= t).sum() for t in failed])


def cox(events, times, x):
    """The log hazard ratio of `x` by Efron's partial likelihood, and its standard error."""
    sets = [(times >= t, events & (times == t)) for t in np.unique(times[events])]
    counts = np.array([[(r & side).sum() for r in s for side in (x, ~x)] for s in sets])
    ties = counts[:, 2:].sum(axis=1)
    gone = np.concatenate([np.arange(n) / n for n in ties])
    counts = counts.repeat(ties, axis=0)
    ones, others = (counts[:, :2] - gone[:, None] * counts[:, 2:]).T

    def loss(beta):
        return np.log(ones * np.exp(beta) + others).sum() - beta * (events & x).sum()

    beta = minimize_scalar(loss).x
    shares = ones * np.exp(beta) / (ones * np.exp(beta) + others)
    return beta, (shares @ (1 - shares)) ** -0.5


class Statement:
    """The measure that starts a text: its `figure`, the `rest`, and its value in any rows."""

    def __init__(self, table, text):
        self.table, self.bottoms = table, np.ones(table.height)
        forms = ((kind, read(f"{form}(.*)", text)) for kind, form in STATEMENTS.items())
        self.kind, (*groups, self.rest) = next(pair for pair in forms if pair[1])
        match self.kind, groups:
            case "share", (name, label, figure):
                tops = table[name].cast(str).str.to_lowercase() == label.lower()
            case "mean", (name, figure):
                tops = table[name]
            case "rate", (name, figure, per, span):
                tops = table[name]
                self.bottoms = table[span].to_numpy() / amount(per or "1")
            case "free", (span, horizon, figure):
                tops, self.bottoms = table["died"], table[span].to_numpy()
                self.horizon = amount(horizon)
        self.figure, self.known = figure, tops.is_not_null().to_numpy()
        self.tops = tops.cast(float).fill_null(0).to_numpy()

    def of(self, rows=True):
        tops, bottoms = (line[self.known & rows] for line in (self.tops, self.bottoms))
        if self.kind == "free":
            return kaplan_meier(tops > 0, bottoms, self.horizon)
        return tops.sum() / bottoms.sum()

    def gap(self, rows, others):
        """The plain difference in points or units, or the log hazard ratio, and its error."""
        if self.kind == "free":
            both = rows | others
            return cox(self.tops[both] > 0, self.bottoms[both], rows[both])
        sides = [
            self.tops[s & self.known] * (1 + 99 * (self.kind == "share")) for s in (rows, others)
        ]
        return sides[0].mean() - sides[1].mean(), sum(s.var() / len(s) for s in sides) ** 0.5


def check_driver(table, sentence):
    said = Statement(table, sentence)
    name, words, rest = read(
        r" where “(.+?)” is (.+?)(, [a-z]+ing .+?|, against .+?)(?:; \D+)?\.", said.rest
    )
    clause = rf", (?:and )?(\w+)(?: back| again)?(?: to)? ({FIGURE}) where it is ([^,]+(?:,\d+)?)"
    assert re.sub(clause, "", rest) == "", sentence
    last = said.of(meets(table[name], words))
    check([said.figure], [last])
    for verb, text, band in re.findall(clause, rest):
        value = said.of(meets(table[name], band))
        check([text], [value])
        assert verb == "against" or (verb == "rising") == (value > last), sentence
        last = value


def check_effect(table, text, rows, overall=None):
    """Check both arms in some rows and the effect. Return its figure and the rest of the text."""
    said = Statement(table, text)
    form = (
        r" where “(\w+)” is (\w+), against # where it is (\w+)\. (The|With the other columns held "
        r"equal, the) (?:effect is|event then comes) #(?: points| times as fast)?(.*)"
    )
    name, control, figure, treated, start, effect, rest = read(form, said.rest)
    arms = [rows & meets(table[name], arm) for arm in (treated, control)]
    check([figure, said.figure], map(said.of, arms))
    (gap, error), scale = said.gap(*arms), np.exp if said.kind == "free" else float
    if start == "The":
        check([effect], [scale(gap)])
    else:  # In an experiment, allowing for other columns moves an effect by less than its error.
        assert scale(gap - error) < amount(effect) < scale(gap + error)
    if overall is not None:
        assert read(", against # overall", rest) == (overall,)
        return effect
    low, high = map(amount, read(r" \(95% interval # to #\)\.", rest))
    ends = np.array([low, amount(effect), high])
    margins = np.diff(np.log(ends) if said.kind == "free" else ends)
    assert margins == pytest.approx([1.96 * error] * 2, rel=0.08)
    return effect


def check_contrast(table, text, rows, effect):
    """Check how some rows are said to differ."""
    if effect is not None:
        return check_effect(table, text, rows, effect)
    if found := read("the event comes # times as fast as in the other rows: (.+)", text):
        said = Statement(table, found[1])
        figures = found[0], said.figure, *read(", against #", said.rest)
        return check(figures, [np.exp(said.gap(rows, ~rows)[0]), said.of(rows), said.of(~rows)])
    said = Statement(table, text)
    return check([said.figure, *read(", against # overall", said.rest)], [said.of(rows), said.of()])


def check_expectation(table, finding, rows):
    """What to expect of new rows is the figure drawn towards the whole, within a wider interval."""
    text = re.sub("^the event comes .*?: ", "", finding["contrast"])
    said = Statement(table, text)
    ends = read(r"(?:an? \D+ of )?#(?: points)? \(# to #\)", finding["expectation"])
    estimate, low, high = map(amount, ends)
    if "effect" in finding:
        arms = [rows & meets(table["arm"], arm) for arm in ("offer", "control")]
        seen, error = said.gap(*arms)
    elif "survival" in finding:
        seen, error = said.gap(rows, ~rows)
    else:
        seen, inside = said.of(rows), rows & said.known
        residuals = said.tops[inside] - seen * said.bottoms[inside]
        error = np.linalg.norm(residuals) / said.bottoms[inside].sum()
    if said.kind == "free":
        estimate, low, high = np.log([estimate, low, high])
    rounding = 0.01 * finding["expectation"].endswith("%)")
    assert low <= estimate <= high
    assert abs(estimate - seen) <= 2 * error + rounding
    assert 0.9 * 3.92 * error - rounding <= high - low <= 2 * 3.92 * error + 0.05


def check_size(said, text, rows):
    share, whole = read("# of (the rows|the rows with a target|all “years”)", text)
    masses = said.bottoms if "years" in whole else said.known | (whole == "the rows")
    check([share], [masses @ (1.0 * rows) / masses.sum()])


def check_who(table, sentence, whole, effect):
    if found := read(rf"The rows where {WORDS} \((.+?)\) hold # of (.+)\.", sentence):
        words, size, share, total = found
        case = read("those where (.+)", total)
        said = Statement(table, f"{case[0]} for 0% of the rows") if case else whole
    else:
        form = rf"Where {WORDS} \((.+?)\), (.+?)\.(?: Those rows hold # of \D+\.)?"
        words, size, contrast, share = read(form, sentence)
        check_contrast(table, contrast, where(table, words), effect)
        said = Statement(table, contrast) if share else whole
    rows = where(table, words)
    check_size(said, size, rows)
    if share:
        check([share], [said.tops[rows].sum() / said.tops.sum()])


def check_among(table, sentence, rows, whole, effect):
    form = r"Among the # rows(?: \(# with a target\))? (?:in no subgroup|where .+?), "
    size, n_known, contrast = read(form + r"((?:“|the |when ).+)\.", sentence)
    check([size, n_known or size], [rows.sum(), (rows & whole.known).sum()])
    check_contrast(table, contrast, rows, effect)


def check_prediction(table, model, whole, sentence):
    predictions, y = model.cv_.predictions[whole.known], whole.tops[whole.known]
    (text,) = read(r"On unseen rows, (.+)\.", sentence)
    errors = "a model is off by # on average, against # for guessing the average “.+”, "
    errors += "and explains # of the variation"
    hits = "a model gets “.+” right # of the time, against # for always guessing the commonest"
    if figures := read(errors, text):
        misses = abs(y - predictions), abs(y - y.mean())
        return check(figures, [*np.mean(misses, axis=1), 1 - (misses[0] ** 2).mean() / y.var()])
    if figures := read(hits, text):
        y = table["band"].to_numpy()
        is_hit = model.classes_[predictions.argmax(axis=1)] == y
        return check(figures, [is_hit.mean(), np.unique(y, return_counts=True)[1].max() / len(y)])
    scores = predictions[:, 1] if whole.kind == "share" else predictions
    scores = scores / whole.bottoms if "years" in table else scores
    order = np.lexsort((np.random.default_rng(0).random(len(y)), -scores))
    sizes = (whole.bottoms if "years" in table else np.ones(len(y)))[order]
    middles = ((sizes.cumsum() - sizes / 2) / sizes.sum())[order.argsort()]
    top, bottom = middles < 0.1, middles >= 0.9
    values = [whole.of(top), whole.of(bottom)]
    if whole.kind == "share":
        form = (
            r"“.+” is \w+ for # of the tenth that a model rates highest, against # of the lowest\. "
            "That top tenth catches # of all such cases"
        )
        return check(read(form, text), [*values, y[top].sum() / y.sum()])
    said = Statement(table, text)
    form = " in the tenth that a model rates highest, against # in the lowest"
    return check([said.figure, *read(form, said.rest)], values)


def check_problem(table, target, text, n_wrong):
    """Check the counts in a problem's sentence, its clause on the first screen, or an item."""
    n_rows, empty = table.height, table.select(pl.all().is_null())
    if found := read(r"“(.+?)” holds # in # rows, \D+", text):
        check(found[2:], [(table[found[0]] == amount(found[1])).sum()])
    elif found := read(r"“(.+?)” holds #, taken as a code", text):
        assert (table[found[0]] == amount(found[1])).any()
    elif found := read(r"Cells are empty in # rows \(#\)\. \D+", text):
        gappy = (
            empty.drop(target, "card returned on", "cancelled_on", strict=False).to_numpy().any(1)
        )
        check(found, [gappy.sum(), gappy.mean()])
    elif found := read(r"(?:“(.+)”:|The target is empty in) # rows \(#\)\D*", text):
        check(found[1:], [empty[found[0] or target].sum(), empty[found[0] or target].mean()])
    elif found := read("“(.+)” is empty in # of the rows", text):
        check(found[1:], [empty[found[0]].mean()])
    elif found := read(r"# rows are (?:exact )?copies of \D+(?:# \D+# \D+)?", text):
        counts = [n_rows - table.n_unique(), n_rows, table.n_unique()]
        check(filter(None, found), counts[: sum(map(bool, found))])
    elif found := read(r"(?:[Aa]t least )?# cells? of .+ looks? wrong\D*", text):
        check(found, [n_wrong])
    elif found := read(r"Row #(?: \(.+\))?: “(.+?)” is #, .+; we expected #", text):
        row, name, value, expected = found
        check([value], [table[name][int(amount(row)) - 1]])
        assert table[name].min() <= amount(expected) <= table[name].max()
    elif found := read("(.+), but for # of # rows", text):
        check(found[1:], [table.filter(~pl.sql_expr(found[0])).height, n_rows])
    else:
        assert not re.search(r"\d", re.sub("“.+?”", "", text)), text


TOLD = ["classes", "demo", "numbers", "many classes", "rate", "survival", "wrong cells"]


@pytest.mark.parametrize("name", [*TOLD, "experiment", "survival trial"])
def test_each_figure_is_the_tables(name):
    table, report = case(name)
    summary = report.to_dict()
    whole = Statement(table, "{before}{text}{after}".format_map(summary["table"]["overall"]))
    check([whole.figure], [whole.of()])
    assert summary["drivers"]
    for driver in summary["drivers"]:
        check_driver(table, driver["sentence"])
        said = Statement(table, driver["sentence"])
        for band in driver["bands"]:
            rows = meets(table[driver["column"]], band["label"])
            assert band["n_rows"] == (rows & said.known).sum()
            check([band["text"]], [said.of(rows)])
    everyone, effect = np.ones(table.height, bool), None
    for each in summary["subgroups"]["effects"]:
        effect = check_effect(table, each["sentence"], everyone)
    covered = ~everyone
    for finding in summary["subgroups"]["findings"]:
        rows = table.select(pl.sql_expr(finding["sql"]).fill_null(False)).to_series().to_numpy()
        assert (rows == where(table, finding["words"])).all()
        covered |= rows
        check_among(table, finding["sentence"], rows, whole, effect)
        check_expectation(table, finding, rows)
    if covered.any() and not covered.all():
        check_among(table, summary["subgroups"]["remainder"], ~covered, whole, effect)
    for topic, sentence, section in map(dict.values, summary["story"]):
        if topic.endswith(" driver"):
            check_driver(table, sentence)
        elif section == "effect":
            check_effect(table, sentence.removesuffix(" Chance could explain that."), everyone)
        elif section == "subgroups" and covered.any():
            check_who(table, sentence, whole, effect)
        elif section == "model":
            check_prediction(table, report.model, whole, sentence)
        elif section != "problems":
            assert not re.search(r"\d", sentence), sentence


@pytest.mark.parametrize("name", ["classes", "demo", "wrong cells"])
def test_each_problem_is_counted_right(name):
    table, report = case(name)
    summary = report.to_dict()
    problems, cells = summary["table"]["problems"], summary["columns"]["surprising_cells"]
    for problem in problems:
        for text in filter(None, (problem["sentence"], problem["brief"], *problem["items"])):
            check_problem(table, summary["table"]["target"], text, len(cells))
    if name == "wrong cells":
        titles = {"Copied rows", "Empty target", "Special values", "Empty cells", "Exact formulas"}
        assert titles < {problem["title"] for problem in problems}
        assert {cell["row"] for cell in cells} >= {12, 41, 51}


def test_a_comparisons_figures_are_the_tables():
    table, report = case("comparison")
    before, after = table[:2000], table[2000:].filter(pl.sql_expr("region = 'west' OR age % 2 = 0"))
    after = after.with_columns(pl.col("spend") - 40 * (pl.col("age") > 60))
    told, ends = report.to_dict(), [side["spend"].mean() for side in (before, after)]
    change = ends[1] - ends[0]
    margin = 1.961 * sum(side["spend"].var() / side.height for side in (before, after)) ** 0.5
    form = r"The average “spend” \w+ from # to #: # \(95% interval # to #\)\..*"
    *figures, low, high = read(form, told["summary"][0])
    check(figures, [*ends, change])
    assert [change - amount(low), amount(high) - change] == pytest.approx([margin] * 2, rel=0.01)
    assert len(told["comparison"]["segments"]) > 2
    for segment in told["comparison"]["segments"]:
        sides = [side.filter(pl.sql_expr(segment["sql"])) for side in (before, after)]
        shares = np.divide([side.height for side in sides], [before.height, after.height])
        values = np.array([side["spend"].mean() for side in sides])
        mix = np.diff(shares)[0] * (values.mean() - np.mean(ends))
        rate = shares.mean() * np.diff(values)[0]
        story, parts = read(r"(.+)\. ((?:That|Its share) adds .+)\.", segment["sentence"])
        figures = re.findall(FIGURE, story.partition(segment["words"])[2])
        check(figures, [*(shares if len(figures) == 4 else [shares.mean()]), *values])
        check(re.findall(FIGURE, parts), [mix + rate] if parts[0] == "T" else [mix, rate])


def test_the_columns_headlines_are_the_tables():
    table, report = case("no target")
    first, second = report.to_dict()["summary"][:2]
    groups = [names for names in report.groups.groups_ if len(names) > 1]
    counts = read(r"# of the # columns in use fall into # groups of related columns\. \D+", first)
    check(counts, [sum(map(len, groups)), table.width - 1, len(groups)])
    form = (
        r"The closest two are “(.+)” and “(.+)”, which rise together \(# on a scale from 0 to 1\)\."
    )
    *names, strength = read(form, second)
    assert amount(strength) == pytest.approx(np.corrcoef(table[names].to_numpy().T)[0, 1], abs=0.02)


def test_weights_and_empty_targets_reach_every_figure():
    table = trial().select("age", "region", "spend", "years")
    table = table.with_columns(spend=pl.when(pl.int_range(pl.len()) % 5 > 0).then("spend"))
    summary = cg.analyze(table, "spend", weight="years", n_jobs=1).to_dict()
    y, weights = table["spend"].fill_null(0).to_numpy(), table["years"].to_numpy()
    weights = weights * table["spend"].is_not_null().to_numpy()
    overall = summary["table"]["overall"]["value"]
    assert overall == pytest.approx(np.average(y, weights=weights))
    assert overall == pytest.approx(summary["subgroups"]["reference"]["mean"])
    driver = summary["drivers"][0]
    for band in driver["bands"]:
        rows = meets(table[driver["column"]], band["label"])
        assert shows(band["text"], np.average(y[rows], weights=weights[rows]))
    rest = ~np.any([where(table, f["words"]) for f in summary["subgroups"]["findings"]], axis=0)
    counts = f"{rest.sum():,} rows ({np.count_nonzero(weights[rest]):,} with a target)"
    assert counts in summary["subgroups"]["remainder"]
