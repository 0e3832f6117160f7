"""A table whose names and values would run as markup, mathematics or terminal commands."""

import polars as pl

from benchmarks.tables import customers

NAMES = {
    "plan": "</script>",
    "calls": "[/red]",
    "spend_web": "$a_{b$",
    "spend_app": "支出",
    "spend_total": "\x1b[31mred",
    "north": "<img src=x onerror=alert(1)>",
    "east": "_{{ 7 * 7 }}",
    "churned": "<b>target</b>",
}


def hostile_table():
    table = customers(800).with_columns(
        pl.col("plan").replace({"monthly": "=SUM(A1)", "yearly": "每年", "trial": "\x1b]0;x\x07"}),
        pl.col("churned").replace({"yes": "<i>$y$</i>"}),
    )
    return table.rename(NAMES)
