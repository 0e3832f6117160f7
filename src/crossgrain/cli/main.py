"""Parse the arguments, and turn every expected failure into one line and an exit code."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from crossgrain import __version__
from crossgrain.cli import commands
from crossgrain.core.errors import InputError
from crossgrain.core.text import printable

_EXAMPLES = """Examples:
  crossgrain demo
  crossgrain report survey.csv --target churned
  crossgrain subgroups survey.csv --target churned --save rules.crossgrain
  crossgrain apply rules.crossgrain new.csv -o flagged.csv

Run "crossgrain COMMAND --help" for a command's options."""
_COMMANDS: tuple[Callable[..., None], ...] = (
    commands.demo,
    commands.report,
    commands.subgroups,
    commands.columns,
    commands.select,
    commands.compare,
    commands.impute,
    commands.apply,
    commands.warm,
)
# The shell's codes for a process that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    # Frequent collections cost Numba's compiler a tenth of its time, and the last ones 0.4 s.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"Warning: {message}")
            _app()(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would report the closed pipe again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (CycloptsError, InputError) as error:
        _tell(f"crossgrain: {error}")
        return 2
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}" if error.filename else error
        _tell(f"crossgrain: {cause}")
        return 1
    except MemoryError:
        _tell("crossgrain: There is not enough memory for this table.")
        return 1
    return 0


def _app() -> App:
    app = App(
        name="crossgrain",
        help="Find a table's structure: subgroups of rows, and groups of related columns.",
        help_epilogue=_EXAMPLES,
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_none",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for order, command in enumerate(_COMMANDS):
        app.command(command, help_epilogue="", sort_key=order)
    return app


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr)
