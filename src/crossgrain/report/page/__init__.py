"""Render a summary as one HTML page."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

import jinja2
from markupsafe import Markup

from crossgrain.core import text
from crossgrain.report import tables
from crossgrain.report.page import charts
from crossgrain.report.plain import Plain, capital

# Each has a template of its name, and is shown if one of its paths leads to any result.
_SECTIONS = (
    ("comparison", "What changed", ["comparison"]),
    ("effect", "The effect", ["subgroups.effects"]),
    ("drivers", "Drivers", ["drivers"]),
    ("subgroups", "Who stands out", ["subgroups.findings"]),
    ("model", "Prediction", ["model.bars"]),
    ("problems", "Data problems", ["table.problems"]),
    ("columns", "Columns", ["table"]),
    ("details", "Details", ["table.set_aside", "table.notes", "subgroups", "model"]),
)


def render_page(summary: Plain) -> str:
    sections = {
        name: title
        for name, title, paths in _SECTIONS
        if any(_look_up(summary, path) for path in paths)
    }
    if "effect" in sections and "subgroups" in sections:  # The question asked comes first.
        sections = {"effect": "", "subgroups": ""} | sections | {"subgroups": "Where it differs"}
    names = [column["name"] for column in summary.get("table", {}).get("columns", ())]
    places = {name: place for place, name in enumerate(names)}
    template = _environment().get_template("page.html")
    return template.render(report=summary, sections=sections, places=places)


def _look_up(summary: Plain, path: str) -> object:
    for key in path.split("."):
        summary = summary.get(key) or {}
    return summary


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        number=text.number,
        percent=text.percent,
        plural=text.plural,
        short=text.printable,
        p_value=tables.p_value,
        capital=capital,
        prose=_prose,
    )
    script = files(__name__).joinpath("templates/script.js").read_text("utf-8")
    environment.globals.update(
        tables=tables,
        charts=charts,
        script=Markup(script),
        script_hash=Markup(b64encode(sha256(script.encode()).digest()).decode()),
    )
    return environment


@jinja2.pass_context
def _prose(context: jinja2.runtime.Context, sentence: str) -> Markup:
    """Set a sentence's quoted names in bold, but for the target's, which is in every sentence."""
    target = (context["report"].get("table") or context["report"]["comparison"]).get("target")
    parts = re.split("(?<=“)([^“”]*)(?=”)", sentence)
    return Markup().join(
        (Markup("<b>{}</b>") if index % 2 and part != target else Markup("{}")).format(
            text.printable(part)
        )
        for index, part in enumerate(parts)
    )
