"""The commands and their help. The numerical libraries load only when one of them runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from crossgrain.cli.options import (
    ColumnOptions,
    Columns,
    OptionalTarget,
    Output,
    Reading,
    ResultTable,
    Running,
    RunOptions,
    Save,
    Target,
)
from crossgrain.core.read_options import ReadOptions

TargetClass = Annotated[str | None, Parameter(metavar="VALUE", allow_leading_hyphen=True)]

_PAGE = Path("report.html")
_COLUMNS, _READING, _RUNNING = ColumnOptions(), ReadOptions(), RunOptions()


def demo(*, output: Output = _PAGE, running: Running = _RUNNING) -> None:
    """Write the report for the breast cancer table that scikit-learn ships.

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
    target_class: TargetClass = None,
    output: Output = _PAGE,
    columns: Columns = _COLUMNS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """Write one page on a table's subgroups, column groups and model.

    Example: crossgrain report survey.csv --target churned -o churn.html

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines or ARFF file.
    target
        The column to explain. Without it, only the columns are analysed.
    target_class
        Look only for subgroups in which this class is more frequent.
    output
        The page to write, or a .json file. The default is report.html.
    """
    from crossgrain.cli.analyses import run_report

    run_report(file, output, columns, reading, running, target, _given(target_class=target_class))


def subgroups(
    file: Path,
    /,
    *,
    target: Target,
    target_class: TargetClass = None,
    direction: Literal["higher", "lower"] | None = None,
    max_depth: int | None = None,
    top_k: int | None = None,
    min_support: int | None = None,
    output: ResultTable = None,
    save: Save = None,
    columns: Columns = _COLUMNS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """List the groups of rows in which the target differs by more than chance explains.

    Example: crossgrain subgroups survey.csv --target churned --target-class yes

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines or ARFF file.
    target
        The column to explain.
    target_class
        Look only for subgroups in which this class is more frequent.
    direction
        Look only for subgroups in which a numeric target is higher, or lower.
    max_depth
        The most columns in one description. The default is 3.
    top_k
        The most subgroups to list. The default is 10.
    min_support
        The fewest rows in a subgroup.
    output
        Also write the subgroups as a table: .csv, .tsv, .xlsx, .parquet or .jsonl.
    save
        Keep the subgroups in this file, for "crossgrain apply".
    """
    from crossgrain.cli.analyses import run_part

    search = _given(
        target_class=target_class,
        direction=direction,
        max_depth=max_depth,
        top_k=top_k,
        min_support=min_support,
    )
    run_part("subgroups", file, output, columns, reading, running, target, save, search)


def columns(
    file: Path,
    /,
    *,
    output: ResultTable = None,
    columns: Columns = _COLUMNS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """List the groups of columns that depend on each other, and the surprising cells.

    Example: crossgrain columns survey.csv --ignore comments

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines or ARFF file.
    output
        Also write the groups as a table: .csv, .tsv, .xlsx, .parquet or .jsonl.
    """
    from crossgrain.cli.analyses import run_part

    run_part("columns", file, output, columns, reading, running)


def select(
    file: Path,
    /,
    *,
    target: Target,
    output: ResultTable = None,
    save: Save = None,
    columns: Columns = _COLUMNS,
    reading: Reading = _READING,
    running: Running = _RUNNING,
) -> None:
    """List the groups of columns that predict the target, and the rows where they fail.

    Example: crossgrain select houses.csv --target price --save price.crossgrain

    Parameters
    ----------
    file
        A CSV, TSV, Excel, Parquet, JSON Lines or ARFF file.
    target
        The column to predict. Rows where it is empty still teach the groups.
    output
        Also write the coefficients as a table: .csv, .tsv, .xlsx, .parquet or .jsonl.
    save
        Keep the model in this file, for "crossgrain apply".
    """
    from crossgrain.cli.analyses import run_part

    run_part("model", file, output, columns, reading, running, target, save)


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


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
