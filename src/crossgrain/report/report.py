"""The result of `analyze`: one plain summary, from which the page, text and JSON all come."""

import json
import os
from collections.abc import Mapping
from copy import deepcopy
from html import escape
from typing import TYPE_CHECKING

import crossgrain
from crossgrain.core.atomic import atomic_write
from crossgrain.core.text import printable
from crossgrain.report.section import Plain, Section, plain

if TYPE_CHECKING:
    from crossgrain.crosscat import CrossCat
    from crossgrain.groups import FeatureGroups
    from crossgrain.report.selection import Model
    from crossgrain.subgroups import SubgroupDiscovery


class Report:
    """What `analyze` found. In a notebook it shows as the whole page.

    Attributes
    ----------
    subgroups, crosscat, groups, model
        The fitted estimators, or None for a part that did not run.
    """

    def __init__(
        self,
        title: str,
        sections: Mapping[str, Section],
        subgroups: "SubgroupDiscovery | None" = None,
        crosscat: "CrossCat | None" = None,
        groups: "FeatureGroups | None" = None,
        model: "Model | None" = None,
    ) -> None:
        self.subgroups = subgroups
        self.crosscat = crosscat
        self.groups = groups
        self.model = model
        parts = {name: section.summary for name, section in sections.items()}
        headlines = [line for part in parts.values() for line in part.get("headlines", ())]
        self._summary: Plain = plain(
            {"title": title, "version": crossgrain.__version__, "summary": headlines, **parts}
        )
        self._pictures = {
            name: picture
            for section in sections.values()
            for name, picture in section.pictures.items()
        }

    def to_dict(self) -> Plain:
        """Return every finding as text, numbers, lists and dictionaries."""
        return deepcopy(self._summary)

    def to_json(self) -> str:
        """Return `to_dict` as JSON."""
        return json.dumps(self._summary, indent=1, allow_nan=False)

    def to_html(self) -> str:
        """Return one page that needs no other file, no network and no JavaScript."""
        from crossgrain.report.page import render_page

        return render_page(self._summary, self._pictures)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, or the JSON if the name ends in .json."""
        text = self.to_json() if os.fspath(path).lower().endswith(".json") else self.to_html()
        with atomic_write(path) as file:
            file.write(text.encode())

    def __repr__(self) -> str:
        lines = [*self._summary["summary"], *self._summary["table"]["warnings"]]
        return "\n- ".join(map(printable, [self._summary["title"], *lines]))

    def _repr_html_(self) -> str:
        style = "width:100%;height:44rem;border:1px solid #ccc"
        page = escape(self.to_html())
        return f'<div><iframe sandbox style="{style}" srcdoc="{page}"></iframe></div>'
