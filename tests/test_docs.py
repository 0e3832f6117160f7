"""Every example in the manual runs, and every link in it leads somewhere."""

import inspect
import re
import shlex

import pytest
from matplotlib import pyplot

import crossgrain as cg
from benchmarks.harness import ROOT
from benchmarks.tables import customers
from crossgrain.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def examples(page):
    """Yield the page's Python blocks, and the lines of its shell blocks that call crossgrain."""
    for language, block in re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if language == "python":
            yield block
        else:
            lines = re.findall(r"^crossgrain (.*)", block, re.M)
            yield from (shlex.split(line, comments=True) for line in lines)


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers(400).write_csv("customers.csv")
    namespace = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), namespace)
        else:
            assert main(example) == 0, example
    pyplot.close("all")


@each_page
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", cg.__all__)
def test_the_reference_has_every_public_name_and_its_parameters(name):
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert f"`{name}" in reference
    if name not in ("InputError", "Report"):
        parameters = inspect.signature(getattr(cg, name)).parameters
        assert [p for p in parameters if not re.search(rf"\b{p}[=,)]", reference)] == []
