"""Compiled kernels on disk, named after all the source that went into them.

Numba's own cache looks at the kernel's file alone, so it would keep running an old release's
helpers. It also fails where no folder is writable, and on a damaged file.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from crossgrain.core.atomic import atomic_write

_PACKAGE = Path(__file__).parents[1]
_OWN_FOLDER = _PACKAGE / "__pycache__"
# The package has no relative imports: ruff forbids them.
_IMPORT = re.compile(rb"^from crossgrain\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size

# Each is called with the full name of a kernel that is about to be compiled, and may supply it.
on_miss: list[Callable[[str], None]] = []


class KernelCache(NullCache):
    """One file for each signature of a kernel: a checksum, then Numba's own serialisation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"
        # Now, and not at the first call: by then an upgrade may have replaced the files.
        self._sources = _digest_of_sources(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, target_context: Any) -> CompileResult | None:
        target_context.refresh()
        name = self._file_name(signature, target_context.codegen())
        compiled = self._load(name, target_context)
        if compiled is None and on_miss:
            for call in on_miss:
                call(self._name)
            compiled = self._load(name, target_context)
        return compiled

    def _load(self, name: str, target_context: Any) -> CompileResult | None:
        for folder in _folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        payload = dumps(compiled._reduce())
        for folder in _folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with atomic_write(folder / self._file_name(signature, compiled.codegen)) as file:
                    file.write(hashlib.sha256(payload).digest() + payload)
                if folder == _OWN_FOLDER:  # The others may serve several installations.
                    self._remove_outdated()
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        build = repr((signature, codegen.magic_tuple(), numba.__version__, np.__version__))
        return f"{self._name}.{self._sources}.{_digest(build.encode())}.kernel"

    def _remove_outdated(self) -> None:
        for path in _OWN_FOLDER.glob(f"{self._name}.*.kernel"):
            if self._sources not in path.name:
                path.unlink()


def _folders() -> Iterator[Path]:
    """Yield the folders that are searched. The first writable one takes new kernels."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "crossgrain")
        return
    yield _OWN_FOLDER
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if os.path.isabs(home):
        yield Path(home, "crossgrain")


@cache
def _digest_of_sources(path: Path) -> str:
    """Hash a file, and every file of the package that it imports, directly or not."""
    reached, pending = {path}, [path]
    while pending:
        imported = _read(pending.pop())[1] - reached
        reached |= imported
        pending += imported
    return _digest(b"".join(sorted(_read(file)[0] for file in reached)))


@cache
def _read(path: Path) -> tuple[bytes, frozenset[Path]]:
    """Return a file's hash, and the files of the package that it imports."""
    source = path.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(source):
        stem = _PACKAGE.joinpath(*module.decode().split("."))
        if stem.is_dir():
            members = re.findall(r"\w+", names.decode())
            candidates += [stem / "__init__.py", *(stem / f"{name}.py" for name in members)]
        else:
            candidates.append(stem.with_suffix(".py"))
    return hashlib.sha256(source).digest(), frozenset(filter(Path.is_file, candidates))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
