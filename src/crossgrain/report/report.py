"""The result of `analyze`: one plain summary, from which the page, text and JSON all come."""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import crossgrain
from crossgrain.core.atomic import atomic_write
from crossgrain.core.errors import InputError
from crossgrain.core.text import plural, printable
from crossgrain.report.plain import Plain, plain
from crossgrain.report.story import Line

if TYPE_CHECKING:
    from crossgrain.additive.estimator import AdditiveModel
    from crossgrain.comparison import Comparison
    from crossgrain.crosscat import CrossCat
    from crossgrain.groups import FeatureGroups
    from crossgrain.report.columns import ColumnSample
    from crossgrain.subgroups import SubgroupDiscovery

# A page under one of these names would not open, or would be mistaken for data.
_NO_PAGES = (".csv", ".tsv", ".gz", ".xlsx", ".xls", ".parquet", ".jsonl", ".pdf", ".docx", ".png")


class Report:
    """What `analyze` or `compare` found. In a notebook it shows as the whole page.

    Attributes
    ----------
    subgroups, groups, model, comparison
        The fitted estimators, or None for a part that did not run.
    """

    def __init__(
        self,
        title: str,
        story: Sequence[Line],
        parts: Plain,
        subgroups: "SubgroupDiscovery | None" = None,
        groups: "FeatureGroups | None" = None,
        model: "AdditiveModel | None" = None,
        sample: "ColumnSample | None" = None,
        comparison: "Comparison | None" = None,
    ) -> None:
        self.comparison = comparison
        self.subgroups = subgroups
        self.groups = groups
        self.model = model
        self._sample = sample
        head = {"title": title, "version": crossgrain.__version__}
        sentences = [line.sentence for line in story]
        self._summary: Plain = plain({**head, "summary": sentences, "story": story, **parts})

    @cached_property
    def crosscat(self) -> "CrossCat | None":
        """The columns' `CrossCat`. The page needs none, so it is fitted when first asked for."""
        return None if self._sample is None else self._sample.fit(crossgrain.CrossCat)

    def to_dict(self) -> Plain:
        """Return every finding as text, numbers, lists and dictionaries."""
        return json.loads(json.dumps(self._summary))

    def to_json(self) -> str:
        """Return `to_dict` as JSON."""
        return json.dumps(self._summary, indent=1, allow_nan=False)

    def to_html(self) -> str:
        """Return one page that needs no other file and no network."""
        from crossgrain.report.page import render_page

        return render_page(self._summary)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, or the JSON if the name ends in .json."""
        check_page_name(path)
        text = self.to_json() if os.fspath(path).lower().endswith(".json") else self.to_html()
        with atomic_write(path) as file:
            file.write(text.encode())

    def __repr__(self) -> str:
        heading = self._summary["title"]
        if table := self._summary.get("table"):
            heading += f": {plural(table['n_rows'], 'row')}"
            if overall := table["overall"]:
                heading += "; {before}{text}{after}".format_map(overall)
        return "\n- ".join(map(printable, [heading, *self._summary["summary"]]))

    def _repr_html_(self) -> str:
        style = "width:100%;height:44rem;border:1px solid #ccc"
        # Without a base of its own, the frame's links would load the notebook in it.
        page = escape(self.to_html().replace("<head>", '<head><base href="about:srcdoc">', 1))
        frame = f'title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"'
        return f"<div><iframe {frame}></iframe></div>"


def check_page_name(path: str | os.PathLike[str]) -> None:
    if (name := Path(path).name).lower().endswith(_NO_PAGES):
        raise InputError(f"A report is a page, so {name!r} is misnamed. End it in .html or .json.")
