"""Every figure in a report's sentences, worked out again from the table by reading the words."""

import re

import numpy as np
import polars as pl
import pytest

import crossgrain as cg
from tests.report.conftest import case, trial

FIGURE = r"-?\d[\d,]*(?:\.\d+)?%?"


def shows(text, value):
    """Whether a printed figure is the value, rounded."""
    digits = text.rstrip("%").replace(",", "")
    value *= 100 if text.endswith("%") else 1
    return abs(float(digits) - value) <= 0.5001 * 10 ** -len(digits.partition(".")[2])


def meets(cells, words):
    """The rows of which "is {words}" is true."""
    if words in ("empty", "missing", "known"):
        return cells.is_null().to_numpy() != (words == "known")
    if not cells.dtype.is_numeric():
        labels = re.split(", | or ", words.removeprefix("not "))
        return (cells.is_in(labels) != words.startswith("not ")).fill_null(False).to_numpy()
    x, ends = cells.to_numpy(), [float(n.replace(",", "")) for n in re.findall(FIGURE, words)]
    shape = re.sub(FIGURE, "#", words)
    starts = x >= ends[0] if cells.dtype.is_integer() else x > ends[0]
    return {
        "#": x == ends[0],
        "at most #": x <= ends[0],
        "over #": x > ends[0],
        "over # but at most #": (x > ends[0]) & (x <= ends[-1]),
        "# to #": starts & (x <= ends[-1]),
    }[shape]


def where(table, words):
    parts = re.findall(r"“(.+?)” is (.+?)(?= and “|$)", words)
    return np.all([meets(table[name], rest) for name, rest in parts], axis=0)


def ratio(table, sentence):
    """What a sentence sums, above and below the line."""
    if found := re.search(r"“([^“]+)” is (\w+) for \d", sentence):
        tops, bottoms = table[found[1]].cast(str).str.to_lowercase() == found[2].lower(), 1
    elif found := re.search(r"“([^“]+)” averages", sentence):
        tops, bottoms = table[found[1]], 1
    elif found := re.search(r"rate of “(.+?)” is \S+ per unit of “(.+?)”", sentence):
        tops, bottoms = table[found[1]], table[found[2]].to_numpy()
    else:
        per = int(re.search(r"per ([\d,]+) units of “days”", sentence)[1].replace(",", ""))
        tops, bottoms = table["died"], table["days"].to_numpy() / per
    return tops.to_numpy().astype(float), np.ones(table.height) * bottoms


def check_driver(table, sentence):
    tops, bottoms = ratio(table, sentence)
    first = rf"(?:for|averages|is) ({FIGURE})(?: of the rows| per .+?”)? where “(.+?)” is (.+?), "
    figure, name, words = re.search(first, sentence).groups()
    others = re.findall(
        rf"(\w+)(?: back| again)?(?: to)? ({FIGURE}) where it is (.+?)(?=, |; |\.$)", sentence
    )
    last = None
    for verb, text, band in [(None, figure, words), *others]:
        rows = meets(table[name], band)
        value = tops[rows].sum() / bottoms[rows].sum()
        assert shows(text, value), sentence
        assert verb in (None, "against") or (verb == "rising") == (value > last), sentence
        last = value
    assert others


def check_rows(table, sentence, rows):
    """Check a contrast, and the sizes that stand beside it."""
    tops, bottoms = ratio(table, sentence)
    contrast = (
        rf"(?:for|averages|is) ({FIGURE})(?: of the rows| per .+?”)?, against ({FIGURE}) overall"
    )
    inside, overall = re.search(contrast, sentence).groups()
    assert shows(inside, tops[rows].sum() / bottoms[rows].sum()), sentence
    assert shows(overall, tops.sum() / bottoms.sum()), sentence
    if sizes := re.search(rf"That is ({FIGURE}) of the rows and ({FIGURE}) of", sentence):
        assert shows(sizes[1], rows.mean())
        assert shows(sizes[2], tops[rows].sum() / tops.sum())
    elif count := re.match(r"Among the ([\d,]+) row", sentence):
        assert shows(count[1], rows.sum())


def check_prediction(table, report, sentence):
    predictions, figures = report.model.cv_.predictions, re.findall(FIGURE, sentence)
    y = table[report.to_dict()["table"]["target"]].to_numpy()
    if "is off by" in sentence:
        misses = abs(y - predictions), abs(y - y.mean())
        values = [*np.mean(misses, axis=1), 1 - (misses[0] ** 2).mean() / y.var()]
    elif "of the time" in sentence:
        hits = report.model.classes_[predictions.argmax(axis=1)] == y
        values = [hits.mean(), np.unique(y, return_counts=True)[1].max() / len(y)]
    elif "in the lowest" in sentence:
        tops, bottoms = ratio(table, sentence)
        scores = predictions / bottoms if "years" in table else predictions
        order = np.lexsort((np.random.default_rng(0).random(len(y)), -scores)).reshape(10, -1)
        values = [tops[rows].sum() / bottoms[rows].sum() for rows in order[[0, -1]]]
        figures = figures[0], figures[-1]
    else:
        scores, y = predictions[:, 1], y == "yes"
        # Rows that tie at the edge of the top tenth may fall either side of it.
        size, edge = len(y) // 10, np.sort(scores)[-(len(y) // 10)]
        sure, tied = y[scores > edge], np.sort(y[scores == edge])
        n_tied = size - len(sure)
        low, high = sure.sum() + tied[:n_tied].sum(), sure.sum() + tied[-n_tied:].sum()
        for text, total in zip(figures, (y.sum(), size), strict=False):
            assert any(shows(text, count / total) for count in range(low, high + 1)), sentence
        return
    assert [shows(*pair) for pair in zip(figures, values, strict=True)] == [True] * len(values)


@pytest.mark.parametrize("name", ["classes", "demo", "numbers", "many classes", "rate", "survival"])
def test_each_figure_is_the_tables(name):
    table, report = case(name)
    summary = report.to_dict()
    overall = summary["table"]["overall"]
    tops, bottoms = ratio(table, "{before}{text}{after}".format_map(overall))
    assert shows(overall["text"], tops.sum() / bottoms.sum())
    assert summary["drivers"]
    for driver in summary["drivers"]:
        check_driver(table, driver["sentence"])
        tops, bottoms = ratio(table, driver["sentence"])
        for band in driver["bands"]:
            rows = meets(table[driver["column"]], band["label"])
            assert band["n_rows"] == rows.sum()
            assert shows(band["text"], tops[rows].sum() / bottoms[rows].sum())
    covered = np.zeros(table.height, bool)
    for finding in summary["subgroups"]["findings"]:
        rows = table.select(pl.sql_expr(finding["sql"]).fill_null(False)).to_series().to_numpy()
        assert (rows == where(table, finding["words"])).all()
        covered |= rows
        if name != "survival":
            check_rows(table, finding["sentence"], rows)
    if name != "survival" and not covered.all():
        check_rows(table, summary["subgroups"]["remainder"], ~covered)
    for line in summary["story"]:
        sentence = line["sentence"]
        if line["topic"].endswith(" driver"):
            check_driver(table, sentence)
        elif line["section"] == "model":
            check_prediction(table, report, sentence)
        elif found := re.fullmatch(
            rf"The ({FIGURE}) of the rows where (.+) hold ({FIGURE}) .*", sentence
        ):
            rows = where(table, found[2])
            if label := re.search(r"all rows with (\w+)", sentence):
                tops = table["band"].to_numpy() == label[1]
            assert shows(found[1], rows.mean())
            assert shows(found[3], tops[rows].sum() / tops.sum())
        elif line["section"] == "subgroups" and name != "survival":
            words = re.match(r"Where (.+?), (?:“|the rate)", sentence)[1]
            check_rows(table, sentence, where(table, words))


def test_an_experiment_opens_with_both_arms():
    table, report = case("experiment")
    first, second = report.to_dict()["summary"][:2]
    old = table.filter(where(table, re.match("Where (.+?), the share", second)[1]))
    for rows, sentence in ((table, first), (old, second)):
        shares = [rows.filter(arm=arm)["bought"].mean() for arm in ("control", "offer")]
        assert all(map(shows, re.findall(r"[\d.]+%(?= with)", sentence), shares))
        assert len(re.findall("% with", sentence)) == 2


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
