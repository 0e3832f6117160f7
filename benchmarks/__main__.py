"""Time each engine beside its peer, on one thread, after checking that their answers agree.

python -m benchmarks [--quick] [ENGINE ...]
"""

import argparse
import os
from importlib import import_module

from benchmarks.harness import ONE_THREAD

ENGINES = ("subgroups", "crosscat", "sparse", "groups")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("engines", nargs="*", help=f"any of {', '.join(ENGINES)}; by default all")
parser.add_argument("--quick", action="store_true", help="run only the small workloads")
arguments = parser.parse_args()

# The libraries read these when they are first imported.
os.environ.update(ONE_THREAD)
for engine in arguments.engines or ENGINES:
    import_module(f"benchmarks.{engine}.speed").main(quick=arguments.quick)
