"""After `crossgrain warm`, no command compiles; before it, the solver is compiled alongside."""

import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import crossgrain as cg
from crossgrain.cli import compiling, main
from crossgrain.cli.demo import members
from crossgrain.core import kernel_cache
from crossgrain.subgroups.search.expansion import _expand


def test_nothing_is_compiled_after_warming(tmp_path):
    assert main(["warm"]) == 0
    command = [sys.executable, "-m", "crossgrain", "demo", "-o", tmp_path / "page.html"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Compiling" not in ended.stderr


def test_the_solver_starts_at_the_first_miss_and_is_awaited_at_its_own(monkeypatch, capsys):
    process = Mock()
    monkeypatch.setattr(compiling, "_rehearsal", start := Mock(return_value=nullcontext(process)))
    with compiling.first_run(with_model=True, n_jobs=2):
        (on_miss,) = kernel_cache.on_miss
        for _ in range(2):
            on_miss("crossgrain.subgroups.bits.pack_codes")
        assert (start.call_count, process.wait.call_count) == (1, 0)
        on_miss("crossgrain.sparse.solver.blocks.sweep")
        assert process.wait.call_count == 1
    assert not kernel_cache.on_miss
    assert capsys.readouterr().err.count("Compiling") == 1


def test_a_whole_report_compiles_the_search_once():
    cg.analyze(members(1500), "quit", n_jobs=1)
    assert len(_expand.signatures) == 1
