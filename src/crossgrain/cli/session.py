"""What surrounds a command's work: its progress bar, its cluster and the check of its output."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from joblib import parallel_config

from crossgrain.cli.compiling import first_run
from crossgrain.cli.options import ColumnOptions, RunOptions
from crossgrain.cli.terminal import console
from crossgrain.core import progress
from crossgrain.core.errors import InputError
from crossgrain.core.read_options import ReadOptions
from crossgrain.io import Reading, read_file


@contextmanager
def running(options: RunOptions, with_model: bool = False) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(first_run(with_model, options.jobs))
        if options.scheduler is not None:
            stack.enter_context(_cluster(options.scheduler))
        if console(stderr=True).file.isatty():
            stack.enter_context(_progress_bars())
        yield


def check_destinations(paths: Sequence[Path | None], sources: Sequence[Path]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that holds the input."""
    wanted = [path.expanduser() for path in paths if path is not None]
    for path in wanted:
        _check_destination(path, [source.expanduser() for source in sources])
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise InputError(
            f"-o and --save both name {str(wanted[-1])!r}. Give each a file of its own."
        )


def _check_destination(path: Path, sources: list[Path]) -> None:
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {str(path.parent)!r} to write in.")
    for source in sources:
        if path.exists() and source.exists() and os.path.samefile(path, source):
            raise InputError(f"Writing {str(path)!r} would replace the input. Choose another name.")
    # A file is written beside its place and then moved there; a device or a pipe is written to.
    place = path if path.exists() and not path.is_file() else path.resolve().parent
    if not os.access(place, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def read_input(
    file: Path, reading: ReadOptions, columns: ColumnOptions
) -> tuple[Reading, ColumnOptions]:
    """Read a file, and settle by its columns whether "a,b" in an option is two names or one."""
    with progress.stage("Reading the file"):
        try:
            read = read_file(file, reading, columns.split().kinds_to_read())
        except InputError as error:
            if columns.split().ignore == columns.ignore:
                raise
            try:
                read = read_file(file, reading, columns.kinds_to_read())
            except InputError:
                raise error from None
    return read, columns.split(read.frame.columns)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'crossgrain[dask]'.") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address!r}.") from None
    with client, parallel_config(backend="dask"):
        yield


@contextmanager
def _progress_bars() -> Iterator[None]:
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False)

    @contextmanager
    def show(name: str, total: int | None) -> Iterator[Callable[[], object]]:
        task = bars.add_task(name, total=total)
        try:
            yield lambda: bars.advance(task)
        finally:
            bars.remove_task(task)

    with bars, progress.listening(show):
        yield
