import csv
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crossgrain as cg
from benchmarks.tables import customers
from crossgrain.cli import main
from tests.hostile import NAMES, hostile_table
from tests.report.conftest import trial

TABLE = customers(600)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder that holds customers.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    TABLE.write_csv("customers.csv")

    def run(line, *more, code=0):
        returned = main([*line.split(), *more])
        out, err = capsys.readouterr()
        assert returned == code, err
        return out, err

    return run


def cells(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_the_demo_writes_a_page(run):
    out, err = run("demo")
    assert "“quit” is yes for 43% of the rows where “plan” is monthly" in out
    assert "Wrote report.html" in err
    assert "made-up data" in Path("report.html").read_text(encoding="utf-8")


def test_json_is_the_summary_of_the_library(run):
    out, _ = run("report customers.csv --target churned --json --seed 3 -o page.html")
    expected = cg.analyze(TABLE, "churned", title="customers.csv", random_state=3)
    assert json.loads(out) == expected.to_dict()
    assert run("report customers.csv -t churned --seed 3")[0] == f"{expected!r}\n"
    assert Path("page.html").read_text(encoding="utf-8") == expected.to_html()


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("subgroups customers.csv --target churned", "monthly"),
        ("columns customers.csv", "spend_web"),
        ("select customers.csv --target churned", "spend_"),
    ],
)
def test_results_fit_the_terminal_and_notes_stand_apart(run, line, word):
    out, err = run(line)
    assert word in out
    assert max(len(row) for row in out.splitlines() if not row.endswith(".")) <= 80
    assert "Set aside “customer_id”: an identifier." in err
    assert ("“cancelled_on” all but copies" in err) == ("--target" in line)
    assert "\x1b" not in out + err


def test_options_reach_the_search(run):
    def findings(options):
        out, _ = run(f"subgroups customers.csv --json {options}")
        return json.loads(out)["subgroups"]["findings"]

    assert "cancelled_on" in findings("-t churned --keep cancelled_on")[0]["description"]
    assert not any("plan" in f["sql"] for f in findings("-t churned --ignore plan --ignore age"))
    assert {f["classes"]["classes"][1] for f in findings("-t churned --target-class no")} == {"no"}
    assert "classes" in findings("-t calls --type calls=category --top-k 1")[0]
    assert all(f["numbers"]["shift"] == "lower" for f in findings("-t spend_web --direction lower"))


def test_rows_and_columns_are_chosen(run):
    TABLE.rename({"age": "age, years"}).write_csv("commas.csv")
    where = "plan = 'monthly' AND calls > 1"
    for file, ignore, names in [
        ("customers.csv", "north, east", {"north", "east"}),
        ("commas.csv", "age, years", {"age, years"}),
    ]:
        out, _ = run(f"subgroups {file} -t churned --json --where", where, "--ignore", ignore)
        table = json.loads(out)["table"]
        assert table["n_rows"] == TABLE.filter(pl.col("calls") > 1, plan="monthly").height
        assert {c["name"] for c in table["set_aside"] if "request" in c["reason"]} == names


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ("-t bought --treatment arm --control offer", "effect"),
        ("-t claims --exposure years --direction higher", "rate"),
        ("-t died --duration days --top-k 1", "survival"),
    ],
)
def test_each_question_is_asked_saved_and_applied(run, options, key):
    words = options.split()
    trial().select("age", "region", words[1], words[3]).write_csv("trial.csv")
    out, _ = run(f"subgroups trial.csv {options} --save rules -o found.csv")
    assert "age" in out
    run(f"report trial.csv {options} -o report.json")
    first = json.loads(Path("report.json").read_text())["subgroups"]["findings"][0]
    assert key in first
    run("apply rules trial.csv -o flagged.csv")
    assert pl.read_csv("flagged.csv")[first["description"]].sum() == first["size"]


def test_an_unwritable_output_is_noticed_before_the_file_is_read(run, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)
    assert "Permission denied: page.html" in run("report absent.csv -o page.html", code=1)[1]


def test_impute_fills_only_the_gaps(run):
    TABLE.with_columns(pl.col("age").fill_null(-200)).write_csv("coded.csv", float_precision=4)
    out, _ = run("impute coded.csv --missing -200 --ignore cancelled_on -o filled.csv --json")
    before, after = np.array(cells("coded.csv")), np.array(cells("filled.csv"))
    gaps = before == "-200"
    assert json.loads(out)["filled"] == {"age": gaps.sum()}
    assert (after[~gaps] == before[~gaps]).all()
    assert all(18 <= int(age) < 80 for age in after[gaps])


def test_impute_writes_draws_and_apply_takes_an_imputer(run):
    _, notes = run("impute customers.csv --draws 2 -o drawn.csv")
    first, second = (pl.read_csv(f"drawn-{number}.csv") for number in (1, 2))
    assert first["age"].null_count() == 0 < (first["age"] != second["age"]).sum()
    assert first["cancelled_on"].null_count() == TABLE["cancelled_on"].null_count()
    assert "does not apply" in notes
    cg.save(model := cg.Imputer().fit(TABLE), "imputer.crossgrain")
    run("apply imputer.crossgrain customers.csv -o filled.csv")
    assert pl.read_csv("filled.csv")["age"].equals(model.transform(TABLE)["age"])


def test_apply_adds_subgroups_and_predictions(run):
    new = customers(50, seed=1).drop("churned", "cancelled_on")
    new.select(reversed(new.columns)).write_csv("new.csv")
    run("subgroups customers.csv --target churned --save rules.crossgrain")
    run("apply rules.crossgrain new.csv -o flagged.csv")
    first = cg.load("rules.crossgrain").subgroups_[0]
    assert pl.read_csv("flagged.csv")[first.description].to_list() == first.mask(new).tolist()
    assert [row[: new.width] for row in cells("flagged.csv")] == cells("new.csv")

    run("select customers.csv --target churned --save model.crossgrain")
    run("apply model.crossgrain new.csv -o scored.parquet")
    expected = cg.load("model.crossgrain").predict_proba(new)[:, 1]
    assert pl.read_parquet("scored.parquet")["probability of yes"].to_list() == expected.tolist()


def test_apply_reads_columns_as_the_fit_did(run):
    version = TABLE["churned"].replace({"yes": "1.10", "no": "1.1"}).scatter(range(200), "beta")
    pl.DataFrame({"version": version, "left": TABLE["churned"]}).write_csv("old.csv")
    Path("new.csv").write_text("version,n\n1.10,1\n1.1,2\n1.10,3\n")
    run("select old.csv -t left --save model")
    run("apply model new.csv -o out.csv")
    assert pl.read_csv("out.csv")["prediction"].to_list() == ["yes", "no", "yes"]


def test_a_result_table_holds_no_formula(run):
    TABLE.rename(lambda name: f"={name}").write_csv("signs.csv")
    for line in ("subgroups -t", "select -t", "columns --ignore"):
        command, option = line.split()
        run(f"{command} signs.csv -o out.csv {option}", "=churned")
        written = [cell for row in cells("out.csv") for cell in row]
        assert any("=calls" in cell for cell in written)
        assert not any(cell.startswith("=") for cell in written)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report absent.csv", "No such file or directory: absent.csv"),
        ("report customers.csv --target chruned", "Did you mean 'churned'?"),
        ("report empty.csv", "holds no table"),
        ("report header.csv", "no rows"),
        ("report customers.csv -o customers.csv", "would replace the input"),
        ("report customers.csv -o absent/page.html", "no folder 'absent'"),
        ("report absent.csv -o page.xlsx", "End it in .html"),
        ("subgroups customers.csv -t churned -o a.csv --save ./a.csv", "a file of its own"),
        ("report customers.csv --ignore age,nrth", "Did you mean 'north'?"),
        ("report customers.csv --where aeg>3", "aeg"),
        ("report customers.csv --where age>", "--where"),
        ("report customers.csv --where age", "--where"),
        ("report customers.csv --where age>300", "No row"),
        ("report customers.csv --time plan", "time"),
        ("report customers.csv --type age", "COL=KIND"),
        ("report customers.csv --target-class yes", "need a target"),
        ("report customers.csv --jobs 0", "at least 1"),
        ("subgroups customers.csv", "--target"),
        ("subgroups customers.csv -t churned --target-class yse", "'yes'"),
        ("impute customers.csv -o filled.doc", "which format"),
        ("apply customers.csv customers.csv -o out.csv", "model"),
        ("reprot customers.csv", "report"),
    ],
)
def test_a_mistake_gets_one_line(run, capsys, line, message):
    Path("empty.csv").touch()
    Path("header.csv").write_text("a,b\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(line.split()) != 0
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_names_and_values_stay_text(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    hostile_table().write_parquet("hostile.parquet")
    printed = "".join(
        [*run("subgroups hostile.parquet -t", NAMES["churned"]), *run("columns hostile.parquet")]
    )
    assert all(name.replace("\x1b", "\\x1b") in printed for name in NAMES.values())
    assert "\x1b" not in printed
