import json

import numpy as np
import polars as pl
import pytest

import crossgrain as cg
from benchmarks.noise import false_claims
from benchmarks.tables import customers, factors, noise
from crossgrain.core.text import percent
from crossgrain.report import columns

SPENDING = {"spend_web", "spend_app", "spend_total"}


def test_the_first_sentence_has_the_true_numbers(report, table):
    finding = report.to_dict()["subgroups"]["findings"][0]
    rows = table.filter(pl.sql_expr(finding["sql"]))
    inside, overall = ((frame["churned"] == "yes").mean() for frame in (rows, table))
    assert set(finding["description"].split(" and ")) == {"plan = 'monthly'", "calls > 2"}
    assert report.to_dict()["summary"][0] == (
        f"Among the {rows.height} rows where {finding['description']}, "
        f"{inside:.0%} have “churned” = 'yes', against {overall:.0%} overall."
    )


def test_the_rows_in_no_subgroup_are_described(report, table):
    found = report.to_dict()["subgroups"]
    rest = table.remove(pl.any_horizontal(pl.sql_expr(f["sql"]) for f in found["findings"]))
    share = percent((rest["churned"] == "yes").mean())
    assert found["remainder"].startswith(f"Among the {rest.height:,} rows in no subgroup, {share} ")


def test_what_was_set_aside_is_named(report):
    assert report.to_dict()["table"]["set_aside"] == [
        {"name": "customer_id", "reason": "an identifier"},
        {"name": "cancelled_on", "reason": "all but copies the target, by its blanks"},
    ]
    assert "“cancelled_on” all but copies the target" in repr(report)


def test_the_planted_columns_and_cell_are_found(report, table):
    found = report.to_dict()["columns"]
    assert [set(group["columns"]) for group in found["groups"]] == [SPENDING, {"north", "east"}]
    assert [pair["columns"] for pair in found["uncorrelated_pairs"]] == [["north", "east"]]
    cell = found["surprising_cells"][0]
    assert (cell["row"], cell["column"]) == (8, "spend_total")
    assert cell["identifier"] == str(table["customer_id"][7])


def test_a_cluster_rule_has_its_true_precision_and_recall():
    rng = np.random.default_rng(0)
    is_large = rng.random(300) < 0.3
    table = pl.DataFrame({name: 9 * is_large + rng.normal(size=300) for name in "abcd"})
    (view,) = cg.analyze(table.select(pl.all() > 4.5)).to_dict()["columns"]["views"]
    sizes = [(c["size"], c["precision"], c["recall"]) for c in view["clusters"]]
    assert sizes == [((~is_large).sum(), 1, 1), (is_large.sum(), 1, 1)]


def test_the_model_selects_the_spending_and_misses_the_interaction(report):
    model = report.to_dict()["model"]
    assert SPENDING in [set(group["columns"]) for group in model["selected_groups"]]
    assert model["error"] < model["baseline_error"]
    assert "plan" in model["failures"][0]["description"]
    assert "calls" in model["failures"][0]["description"]


def test_rows_where_the_model_does_well_are_no_failure():
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=3000), rng.choice(list("abcdefghij"), 3000)
    y = x + np.where(site == "a", 0.1, 1) * rng.normal(size=3000)
    summary = cg.analyze(pl.DataFrame({"x": x, "site": site, "y": y}), "y").to_dict()
    assert all(f["numbers"]["spread"] > 0.9 for f in summary["model"]["failures"])
    errors = cg.SubgroupDiscovery().fit(pl.DataFrame({"site": site}), y, baseline=x)
    assert errors.subgroups_[0].summary.spread_change == "narrower"


def test_the_same_seed_gives_the_same_bytes_in_any_container(report, table):
    again = cg.analyze(table.to_pandas(), "churned", n_jobs=1)
    assert again.to_json() == report.to_json()
    assert again.to_html() == report.to_html()
    assert json.loads(report.to_json()) == report.to_dict()


def test_an_array_and_a_numeric_target_with_gaps():
    X, y = factors(600, 10)
    y[:100] = np.nan
    summary = cg.analyze(np.column_stack([X, y]), target=10).to_dict()
    assert "“x10” averages" in summary["summary"][0]
    assert "The target is empty in 100 rows" in summary["table"]["notes"][0]
    assert summary["columns"]["n_rows"] == 600


def test_weights_reach_the_subgroups_and_the_model(table):
    weights = np.where(table["plan"] == "trial", 5.0, 1.0)
    summary = cg.analyze(table.with_columns(w=weights), "churned", weight="w").to_dict()
    share = np.average(table["churned"] == "yes", weights=weights)
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert summary["subgroups"]["reference"]["shares"][1] == pytest.approx(share)
    assert summary["model"]["baseline_error"] == pytest.approx(entropy, abs=0.005)
    assert any("ignores weights and units" in note for note in summary["columns"]["notes"])


def test_repeated_rows_of_one_unit_are_no_evidence():
    people = noise(0).with_columns(person_id=pl.int_range(100))
    summary = cg.analyze(pl.concat([people] * 10), "target").to_dict()
    assert summary["subgroups"]["findings"] == summary["model"]["selected_groups"] == []
    assert "“person_id” repeats, so it is taken as the unit" in summary["table"]["warnings"][0]


def test_copied_rows_are_no_evidence_but_chance_repeats_are(table):
    summary = cg.analyze(pl.concat([noise(0)] * 10), "target").to_dict()
    assert summary["subgroups"]["findings"] == summary["model"]["selected_groups"] == []
    assert summary["columns"]["groups"] == []
    assert "900 rows are exact copies" in summary["table"]["warnings"][0]
    coarse = table.select("plan", "calls", "age", "churned")
    assert coarse.is_duplicated().mean() > 0.2
    assert cg.analyze(coarse, "churned", parts="subgroups").to_dict()["table"]["warnings"] == []


@pytest.mark.parametrize("scale", [1e-300, 1e298])
def test_extreme_scales_give_the_same_cell_or_a_clear_error(table, scale):
    scaled = table.with_columns(pl.col("^spend.*$") * scale)
    cell = cg.analyze(scaled).to_dict()["columns"]["surprising_cells"][0]
    assert float(cell["value"]) / scale == pytest.approx(75)
    assert len(cell["value"]) < 25
    with pytest.raises(cg.InputError, match="other units"):
        cg.analyze(scaled, "spend_total")


def test_nothing_found_is_said_in_words():
    report = cg.analyze(noise(1), "target")
    starts = [" ".join(sentence.split()[:2]) for sentence in report.to_dict()["summary"]]
    assert starts == ["No subgroup", "No group", "No linear"]
    assert "No cell is more surprising than chance explains" in report.to_html()


def test_noise_rarely_gives_a_finding():
    assert max(false_claims(20).values()) <= 3


def test_sampling_and_suspect_codes_are_said(monkeypatch):
    monkeypatch.setattr(columns, "_MAX_ROWS", 200)
    table = customers(500).with_columns(pl.col("age").fill_null(999))
    summary = cg.analyze(table).to_dict()
    assert "a random sample of 200 of the 500 rows" in summary["columns"]["notes"][0]
    assert "“age” holds 999 in" in " ".join(summary["table"]["notes"])


@pytest.mark.parametrize("n_rows", [2, 3, 6, 12])
@pytest.mark.parametrize("target", ["churned", "north", None])
def test_a_tiny_table_gives_a_page_without_findings(n_rows, target):
    table = customers(20).head(n_rows).with_columns(churned=pl.int_range(n_rows) % 2)
    report = cg.analyze(table.select("calls", "age", "north", "churned"), target)
    assert "No group of related columns was found" in report.to_html()


def test_one_feature_is_enough(table):
    summary = cg.analyze(table.select("calls", "churned"), "churned").to_dict()
    assert summary["model"]["selected_groups"][0]["columns"] == ["calls"]
