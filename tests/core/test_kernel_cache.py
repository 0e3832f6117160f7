"""The cache follows every source of a kernel, and never stops a program."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import crossgrain
from crossgrain.core.kernels import _interruptible

CALLER = """from crossgrain.core.kernels import kernel
from crossgrain.toy.inner import answer

@kernel
def ask(x):
    return answer() + x
"""
CALLEE = """from crossgrain.core.kernels import helper

@helper
def answer():
    return {}
"""
SCRIPT = "from crossgrain.toy.outer import ask; print(ask(0), sum(ask.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "crossgrain"
    source = Path(crossgrain.__file__).parent
    shutil.copytree(source / "core", package / "core", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "toy").mkdir()
    (package / "__init__.py").touch()
    (package / "toy" / "outer.py").write_text(CALLER)
    (package / "toy" / "inner.py").write_text(CALLEE.format(1))
    return package


def run(package):
    """Return the kernel's answer in a new process, and whether it came from the cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(package / "home")}
    command = [sys.executable, "-B", "-c", SCRIPT]
    printed = subprocess.check_output(command, cwd=package.parent, env=environment)
    return tuple(map(int, printed.split()))


def test_an_edit_to_a_callee_or_a_damaged_file_compiles_again(package):
    assert [run(package), run(package)] == [(1, False), (1, True)]
    (package / "toy" / "inner.py").write_text(CALLEE.format(2))
    assert run(package) == (2, False)
    (cached,) = package.rglob("*.kernel")
    cached.write_bytes(cached.read_bytes()[:-100] + bytes(100))
    assert [run(package), run(package)] == [(2, False), (2, True)]


def test_folders_that_cannot_be_written(package):
    (package / "__pycache__").touch()
    (package / "home").touch()
    assert run(package) == (1, False)
    (package / "home").unlink()
    assert [run(package), run(package)] == [(1, False), (1, True)]


def test_ctrl_c_inside_llvm_is_raised_after_it():
    inside = {"__name__": "llvmlite.binding.executionengine", "signal": signal}

    def compile_():
        with _interruptible():
            exec("signal.raise_signal(signal.SIGINT); went_on = True", inside)
            for _ in range(3000):
                time.sleep(0.01)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compile_()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert inside["went_on"]
