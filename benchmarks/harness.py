"""What all benchmarks share: the public tables, the peers' environments, timing and printing."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import venv
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROSSGRAIN_DATA", ROOT.parent / "shared" / "data"))
OUTPUT = ROOT / "benchmarks" / "output"
CACHE = Path.home() / ".cache" / "crossgrain-benchmarks"

# Each peer pins old libraries, so each has an environment of its own.
PEERS = {
    "pysubgroup": ["pysubgroup==0.9.0", "numba", "setuptools<81"],
    "vikamine": ["sd4py==0.1.7", "pandas==2.3.3", "pyarrow", "setuptools<81"],
    "pylace": ["pylace==0.10.1"],
    "adelie": ["adelie==1.1.52"],
    "skglm": ["skglm"],
    "ebm": ["interpret-core", "pandas", "scikit-learn"],
    "release": [f"git+{ROOT.as_uri()}@068419d", "pandas"],
    "econml": ["econml"],
    "wise-pizza": ["wise-pizza"],
}
ONE_THREAD = dict.fromkeys(
    (
        "NUMBA_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "RAYON_NUM_THREADS",
    ),
    "1",
)


def peer_python(peer: str) -> Path:
    """Return the interpreter of a peer's environment, which is built on first use."""
    home = CACHE / peer
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (home / "installed").exists():
        venv.create(home, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[peer]], check=True)
        (home / "installed").touch()
    return python


def run_peer(peer: str, script: Path, *arguments: object, timeout: float | None = None) -> Any:
    """Run `script ARGUMENTS... RESULT` on one thread, and return what it pickles to RESULT.

    The peers' NumPy differs from ours: pass arrays as .npy files and return plain lists.
    """
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result"
        command = [peer_python(peer), "-P", script, *map(str, arguments), result]
        environment = os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": str(CACHE / "kernels")}
        environment.pop("PYTHONPATH", None)
        subprocess.run(command, check=True, env=environment, stdout=sys.stderr, timeout=timeout)
        return pickle.loads(result.read_bytes())


def best_time(call: Callable[[], Any], repeats: int = 5, budget: float = 3.0) -> tuple[float, Any]:
    """Return the least of up to `repeats` wall times, and the result. Warm the call up first."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < budget):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def added_memory(call: Callable[[], object]) -> int:
    """Return by how many bytes a call raises this process's resident memory, at its peak."""
    process, done = psutil.Process(), threading.Event()
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory that the process still holds would hide a rise.
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    result = call()
    done.set()
    watcher.join()
    readings.append(process.memory_info().rss)
    del result
    return max(readings) - readings[0]


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print rows as a Markdown table, ready for the docs."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names)]
    lines += [[_cell(row.get(name, "")) for name in names] for row in rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
