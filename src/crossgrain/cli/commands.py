"""The commands and their help. The numerical libraries load only when one of them runs."""

from pathlib import Path

from crossgrain.cli.options import (
    About,
    ColumnOptions,
    Columns,
    Label,
    OptionalColumn,
    OptionalTarget,
    Output,
    Reading,
    ResultTable,
    RowOptions,
    Rows,
    Running,
    RunOptions,
    Save,
    Search,
    SearchOptions,
    Target,
    TargetOptions,
    question,
)
from crossgrain.core.read_options import ReadOptions

_PAGE, _COMPARISON = Path("report.html"), Path("comparison.html")
_ABOUT, _SEARCH, _ROWS = TargetOptions(), SearchOptions(), RowOptions()
_COLUMNS, _READING, _RUNNING = ColumnOptions(), ReadOptions(), RunOptions()


def demo(*, output: Output = _PAGE, running: Running = _RUNNING) -> None:
    """Write the report for a made-up table of a gym's members.

    Example: crossgrain demo -o demo.html

    Parameters
    ----------
    output
        The page to write. The default is report.html.
    """
    from crossgrain.cli.analyses import run_demo

    run_demo(output, running)


def report(
    file: Path,
    /,
    *,
    target: OptionalTarget = None,
    output: Output = _PAGE,
    about: About = _ABOUT,
    search: Search = _SEARCH,
    columns: Columns = _COLUMNS,
    rows: Rows = _ROWS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """Write one page on what drives a target, who stands out, and what looks wrong.

    Example: crossgrain report survey.csv --target churned -o churn.html

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines, ARFF, SPSS, Stata or SAS file.
    target
        The column to explain. Without it, only the columns are analysed.
    output
        The page to write, or a .json file. The default is report.html.
    """
    from crossgrain.cli.analyses import Source, run_report

    source = Source(file, reading, columns, rows)
    run_report(source, question(target, about, search), output, running)


def subgroups(
    file: Path,
    /,
    *,
    target: Target,
    output: ResultTable = None,
    save: Save = None,
    about: About = _ABOUT,
    search: Search = _SEARCH,
    columns: Columns = _COLUMNS,
    rows: Rows = _ROWS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """List the groups of rows in which the target differs by more than chance explains.

    Example: crossgrain subgroups survey.csv --target churned --target-class yes

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines, ARFF, SPSS, Stata or SAS file.
    target
        The column to explain.
    output
        Also write the subgroups as a table: .csv, .tsv, .xlsx, .parquet or .jsonl.
    save
        Keep the subgroups in this file, for "crossgrain apply".
    """
    from crossgrain.cli.analyses import Source, run_part

    source = Source(file, reading, columns, rows)
    run_part("subgroups", source, question(target, about, search), output, save, running)


def columns(
    file: Path,
    /,
    *,
    output: ResultTable = None,
    columns: Columns = _COLUMNS,
    rows: Rows = _ROWS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """List the groups of columns that go together, their formulas, and the cells that look wrong.

    Example: crossgrain columns survey.csv --ignore comments

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines, ARFF, SPSS, Stata or SAS file.
    output
        Also write the groups as a table: .csv, .tsv, .xlsx, .parquet or .jsonl.
    """
    from crossgrain.cli.analyses import Source, run_part

    run_part("columns", Source(file, reading, columns, rows), {}, output, None, running)


def select(
    file: Path,
    /,
    *,
    target: Target,
    output: ResultTable = None,
    save: Save = None,
    about: About = _ABOUT,
    columns: Columns = _COLUMNS,
    rows: Rows = _ROWS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """List the columns that drive the target, how well they predict it, and where they fail.

    Example: crossgrain select houses.csv --target price --save price.crossgrain

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines, ARFF, SPSS, Stata or SAS file.
    target
        The column to predict. Rows where it is empty still teach the groups.
    output
        Also write the effects as a table: .csv, .tsv, .xlsx, .parquet or .jsonl.
    save
        Keep the model in this file, for "crossgrain apply".
    """
    from crossgrain.cli.analyses import Source, run_part

    source = Source(file, reading, columns, rows)
    run_part("model", source, question(target, about, _SEARCH), output, save, running)


def compare(
    file: Path,
    after: Path | None = None,
    /,
    *,
    by: OptionalColumn = None,
    target: OptionalTarget = None,
    target_class: Label = None,
    exposure: OptionalColumn = None,
    output: Output = _COMPARISON,
    save: Save = None,
    columns: Columns = _COLUMNS,
    rows: Rows = _ROWS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """Say why a figure changed between two tables or two periods, and which columns moved.

    Example: crossgrain compare march.csv april.csv --target converted

    Parameters
    ----------
    file
        The earlier table, or one table that holds both periods.
    after
        The later table.
    by
        With one table, the column whose two values are the periods.
    target
        The column whose mean, share or rate changed. Without it, only the columns are compared.
    target_class
        The class whose share is meant.
    exposure
        A column, such as visits, per unit of which the target is counted.
    output
        The page to write, or a .json file. The default is comparison.html.
    save
        Keep the segments in this file, for "crossgrain apply".
    """
    from crossgrain.cli.analyses import Source
    from crossgrain.cli.comparison import run_compare

    sources = [Source(path, reading, columns, rows) for path in (file, after) if path]
    asked = {"target": target, "target_class": target_class, "exposure": exposure}
    run_compare(sources, by, asked, output, save, running)


def impute(
    file: Path,
    /,
    *,
    output: Output,
    draws: int | None = None,
    columns: Columns = _COLUMNS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """Fill a table's empty cells from the rest of their rows. All other cells stay as they are.

    Example: crossgrain impute sensors.csv --missing -200 -o filled.csv

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines or ARFF file.
    output
        The table to write: .csv, .tsv, .xlsx, .parquet or .jsonl.
    draws
        Write this many tables, numbered, each with the cells drawn anew: for multiple imputation.
    """
    from crossgrain.cli.rewrites import run_impute

    run_impute(file, output, columns, reading, running, draws)


def apply(
    model: Path,
    file: Path,
    /,
    *,
    output: Output,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """Add each row's subgroups or prediction to a table, as new columns.

    Example: crossgrain apply price.crossgrain new.csv -o priced.csv

    Parameters
    ----------
    model
        A model that was kept with --save.
    file
        A table with the columns that the model uses.
    output
        The table to write: .csv, .tsv, .xlsx, .parquet or .jsonl.
    """
    from crossgrain.cli.rewrites import run_apply

    run_apply(model, file, output, reading, running)


def warm() -> None:
    """Compile every kernel now, so that no later run waits. Use it to build a container image.

    Example: crossgrain warm
    """
    from crossgrain.cli import compiling, session

    with session.running(_RUNNING):
        compiling.warm()
