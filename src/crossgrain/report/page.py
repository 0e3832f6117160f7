"""Render a summary and its pictures as one HTML page."""

import re
import warnings
from collections.abc import Mapping
from io import StringIO

import jinja2
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from crossgrain.core import plotting, progress, text
from crossgrain.report import tables
from crossgrain.report.section import Picture, Plain

_PLOT_STYLE = {
    # Text stays text, so that it can be searched, and the browser finds a font for any script.
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def render_page(summary: Plain, pictures: Mapping[str, Picture]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crossgrain.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        number=text.number, percent=text.percent, plural=text.plural, p_value=tables.p_value
    )
    drawn = {}
    with progress.stage("Drawing the page", len(pictures)) as step:
        for name, picture in pictures.items():
            drawn[name] = _to_svg(name, picture)
            step()
    widths = {name: picture.size[0] for name, picture in pictures.items()}
    environment.globals.update(tables=tables, pictures=drawn, widths=widths, colors=plotting.COLORS)
    return environment.get_template("page.html").render(report=summary)


def _to_svg(name: str, picture: Picture) -> Markup:
    """Draw the same bytes every time, whatever the user's Matplotlib settings are."""
    stream = StringIO()
    with (
        style.context(["default", _PLOT_STYLE | {"svg.hashsalt": name}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(picture.size, layout="constrained")
        picture.draw(figure.add_subplot())
        figure.savefig(stream, format="svg", dpi=144, metadata=_NO_METADATA)
    svg = stream.getvalue()
    # Groups are numbered afresh in each figure, so their ids would clash in the page.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))
