"""The command line: arguments in, a call to the public names, text out."""

from crossgrain.cli.main import main

__all__ = ["main"]
