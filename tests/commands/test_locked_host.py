"""An installation that cannot be written, for a user whose home cannot be written either."""

import os
from pathlib import Path
from unittest.mock import patch

from running import ROOT, run_apart

from priorplan.plugin.runtime.caches import use_own_caches

# Permissions do not bind the superuser, so the folders refuse by way of an audit hook.
READ_ONLY = """
import os, sys
def refuse(event, arguments):
    is_writing = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if is_writing and str(arguments[0]).startswith({folders!r}):
        raise PermissionError(13, "Permission denied", arguments[0])
sys.addaudithook(refuse)"""


def test_every_loop_loads_and_runs_and_a_plot_is_drawn(tmp_path):
    work = """
import numpy as np
from priorplan.core.geometry import distance
from priorplan.core.methods.published import gru_network
from priorplan.core.methods.voxel_trees import method
from priorplan.core.dose_engine import kernels
from priorplan.plugin.reports import plots
print(distance.distance_to(np.array([True, False]), [2.0]), distance._sweep.stats.cache_path)
print(plots.svg(plots.mean_dvhs([plots.VOLUME_PERCENT] * 2))[:4])"""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "NUMBA_", "MPL"))}
    folders = (*(str(ROOT / name) for name in ("core", "plugin", "adapters")), str(tmp_path))
    result = run_apart("protocols", before=READ_ONLY.format(folders=folders) + work, env=kept | {"HOME": str(tmp_path)})
    assert result.status == 0 and result.out.startswith("[0. 1.] None\n<svg"), result.out + result.err


def test_no_loop_asks_numba_for_a_cache_by_itself():
    sources = [path for folder in ("core", "plugin", "adapters") for path in (ROOT / folder).rglob("*.py")]
    assert [path.name for path in sources if "cache=True" in path.read_text(encoding="utf-8")] == ["compiling.py"]


def test_the_button_gets_the_warmed_caches_without_a_home(tmp_path):
    (tmp_path / "site/cache/numba").mkdir(parents=True)
    (tmp_path / "site/cache/numba/loop.nbi").write_text("warm")
    (tmp_path / "home").touch()
    with patch.dict(os.environ):
        use_own_caches(tmp_path / "site", tmp_path / "home")
        own = Path(os.environ["NUMBA_CACHE_DIR"])
    assert (own / "loop.nbi").read_text() == "warm" and not own.is_relative_to(tmp_path)
