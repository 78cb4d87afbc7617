"""Gives each user a copy of the caches that were warmed at installation, which may be read-only."""

import atexit
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

CACHE = "cache"


def use_own_caches(site: Path, home: Path) -> None:
    """Call it before numba and Matplotlib are imported. Without a writable `home`, the copy lasts for this process."""
    try:
        _use_copy(site / CACHE, home / CACHE)
    except OSError:
        with suppress(OSError):  # the loops are then compiled again, which is only slower
            scratch = mkdtemp(prefix="priorplan-")
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
            _use_copy(site / CACHE, Path(scratch, CACHE))


def _use_copy(warmed: Path, own: Path) -> None:
    for source in (path for path in warmed.rglob("*") if path.is_file()):
        copy = own / source.relative_to(warmed)
        if not copy.is_file() or copy.stat().st_mtime < source.stat().st_mtime:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    if own.is_dir():
        os.environ.update(NUMBA_CACHE_DIR=str(own / "numba"), MPLCONFIGDIR=str(own / "matplotlib"))
