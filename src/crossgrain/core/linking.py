"""Kernels that other kernels call by address.

LLVM optimises a helper again in every kernel that uses it. A linked kernel is compiled and cached
by itself, once, and only when a call needs it. Its caller need not know which one it is given.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted

from crossgrain.core.kernels import kernel

_ADDRESSES: dict[tuple[Any, ...], int] = {}


def linked(
    function: Callable[..., float] | None = None,
    *,
    from_python: bool = False,
    allocates: bool = False,
) -> Any:
    """Compile a kernel that returns a float, and whose sums may be reordered into SIMD."""
    if function is None:
        return partial(linked, from_python=from_python, allocates=allocates)
    compiled = kernel(function)
    if is_jitted(compiled):
        fastmath = {"reassoc", "contract", "nsz", "arcp"}
        compiled.targetoptions |= {"fastmath": fastmath, "no_cpython_wrapper": not from_python}
        compiled.targetoptions["_nrt"] = allocates
    return compiled


def address(function: Any, *arguments: Any) -> int:
    """Return where a linked kernel starts. `call` must pass it arguments of these same types.

    Only the dtypes of its arrays may differ from one signature of a kernel to another.
    """
    key = function, *(item.dtype for item in arguments if type(item) is np.ndarray)
    if key not in _ADDRESSES:
        signature = types.float64(*map(typeof, arguments))
        function.compile(signature)
        result = function.overloads[signature.args]
        _ADDRESSES[key] = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return _ADDRESSES[key]


def _call(_: Any, start: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, list(signature.args[1])
        pointer = convention.get_function_type(types.float64, kinds).as_pointer()
        function, unpacked = (
            builder.inttoptr(values[0], pointer),
            cgutils.unpack_tuple(builder, values[1]),
        )
        return convention.call_function(builder, function, types.float64, kinds, unpacked)[1]

    return types.float64(start, types.unliteral(arguments)), generate


# call(address, (a, b, ...)) runs a linked kernel from within another.
call: Any = intrinsic(_call)
