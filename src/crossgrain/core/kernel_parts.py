"""Compile a kernel's helper only as far as LLVM's intermediate code.

Numba would optimise each helper by itself and emit machine code that nothing runs, and then
optimise it again in every function above it. A kernel optimises all of its helpers once.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class HelperCompiler(Compiler):
    """A `pipeline_class` for functions that only other compiled functions call."""

    def compile_extra(self, func: Any) -> Any:
        state = self.state
        state.library = _Unoptimised(state.targetctx.codegen(), func.__qualname__)
        state.flags.no_compile = True
        # Callers look a function up by its entry point, which must be a builtin of its own.
        key = {}.update  # type: ignore[var-annotated]
        result = super().compile_extra(func)._replace(entry_point=key)
        result.target_context.insert_user_function(key, result.fndesc, [state.library])
        return result


class _Unoptimised(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
