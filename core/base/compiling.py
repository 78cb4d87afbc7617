"""Compiles loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Loop], Loop]:
    """A decorator that takes `njit`'s options. The loop releases the interpreter's lock, and is cached on disk."""

    def compile_lazily(loop: Loop) -> Loop:
        try:
            return cast(Loop, njit(cache=True, nogil=True, **options)(loop))
        except RuntimeError:  # neither the installation nor the user's home can be written
            return cast(Loop, njit(nogil=True, **options)(loop))

    return compile_lazily
