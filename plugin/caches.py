"""Gives each user a copy of the caches that were warmed at installation, which may be read-only."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

CACHE = "cache"


def use_own_caches(site: Path, home: Path) -> None:
    """Before numba and matplotlib are imported. Without a writable `home` they find places of their own."""
    with suppress(OSError):
        warmed, own = site / CACHE, home / CACHE
        for source in (path for path in warmed.rglob("*") if path.is_file()):
            copy = own / source.relative_to(warmed)
            if not copy.is_file() or copy.stat().st_mtime < source.stat().st_mtime:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        if own.is_dir():
            os.environ.update(NUMBA_CACHE_DIR=str(own / "numba"), MPLCONFIGDIR=str(own / "matplotlib"))
