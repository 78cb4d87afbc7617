"""Compiles loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Loop], Loop]:
    """Returns a decorator that compiles a loop with `njit`'s options, without the GIL and cached on disk."""

    def compile_lazily(loop: Loop) -> Loop:
        try:
            return cast(Loop, njit(cache=True, nogil=True, **options)(loop))
        except RuntimeError:  # neither the installation nor the user's home can be written
            return cast(Loop, njit(nogil=True, **options)(loop))

    return compile_lazily
