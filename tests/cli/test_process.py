"""What only a real process shows: its imports, its terminal, signals and pipes."""

import os
import signal
import subprocess
import sys

import polars as pl
import pytest

from benchmarks.tables import customers, factors

COMMAND = [sys.executable, "-m", "crossgrain"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals and signals")


@pytest.fixture
def subgroups(tmp_path):
    customers(300).write_csv(tmp_path / "customers.csv")
    return ["subgroups", str(tmp_path / "customers.csv"), "--target", "churned"]


def modules_imported(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "crossgrain", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.split("|")[-1].strip() for line in lines}


def test_a_command_imports_only_what_it_needs(subgroups):
    assert not {"numpy", "polars"} & modules_imported(["subgroups", "--help"])
    imported = modules_imported(subgroups)
    assert "crossgrain.subgroups" in imported
    assert not {"matplotlib", "jinja2", "crossgrain.crosscat", "crossgrain.sparse"} & imported


def test_the_first_run_says_that_it_compiles(subgroups, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    with subprocess.Popen([*COMMAND, *subgroups], env=environment, stderr=subprocess.PIPE) as first:
        line = first.stderr.readline()
        first.kill()
    assert line.startswith(b"Compiling")


@posix_only
def test_a_closed_pipe_is_silent(subgroups):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *subgroups], **pipes) as process:
        process.stdout.close()
        errors = process.stderr.read()
    assert process.returncode == 141
    assert b"Error" not in errors


@posix_only
def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing_behind(tmp_path):
    pl.DataFrame(factors(5000, 200)[0]).write_parquet(tmp_path / "wide.parquet")
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*COMMAND, "report", "wide.parquet"],
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Comparing pairs" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012  (the terminal closed)
            while True:
                shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["wide.parquet"]
