import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import linking
import pytest
from doubles.sites import build_eclipse
from filelock import FileLock
from hypothesis import HealthCheck, settings
from running import SHARED_DATA, Result, run

from priorplan.core.models.model_file import load_model

os.environ["QT_QPA_PLATFORM"] = "offscreen"
_STATE = TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["XDG_STATE_HOME"] = _STATE.name  # keeps the log out of the real home
# Two workers share the cores, and a thread that spins would hold one up.
os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


LONG_FILES = ("openkbp", "commissioning", "commands", "installation", "safety", "library", "buttons", "window")


def pytest_collection_modifyitems(items):
    """The long files start first, so that no worker is left alone with one at the end."""
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(LONG_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def made_once(name, tmp_path_factory, fill):
    """For all workers of one run."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"):
        if not folder.with_suffix(".done").exists():
            fill(folder)
            folder.with_suffix(".done").touch()
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """PRIORPLAN_TEST_INSTALLED may name the command of an installation outside the checkout, which then runs it."""

    def fill(out):
        if command := os.environ.get("PRIORPLAN_TEST_INSTALLED"):
            done = subprocess.run([command, "demo"], cwd=out.parent, capture_output=True, text=True)
            result = Result(done.returncode, done.stdout, done.stderr)
        else:
            result = run("demo", "-o", out)
        assert result.status == 0, result.err
        (out / "printed.txt").write_text(result.out + result.err)

    return made_once("priorplan-demo", tmp_path_factory, fill)


@pytest.fixture(scope="session")
def model_path(demo):
    return demo / "prostate.model"


@pytest.fixture(scope="session")
def model(model_path):
    return load_model(model_path)


@pytest.fixture
def case(demo, tmp_path):
    """A copy of a well planned prostate phantom: BODY, PTV_7800, Rectum, Bladder and so on."""
    return Path(shutil.copytree(demo / "library" / "phantom-03", tmp_path / "case"))


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """The real test data as DICOM. PRIORPLAN_TEST_DATA may name a folder that unpack.py has filled."""
    if "PRIORPLAN_TEST_DATA" in os.environ:
        return Path(os.environ["PRIORPLAN_TEST_DATA"])
    if not (SHARED_DATA / "unpack.py").is_file():
        pytest.skip("the real test data is not in ../shared/data")

    def fill(folder):
        subprocess.run([sys.executable, SHARED_DATA / "unpack.py", folder], check=True)

    return made_once("real", tmp_path_factory, fill)


@pytest.fixture
def cohort(demo, tmp_path):
    """A copy of the twelve planned phantoms."""
    return Path(shutil.copytree(demo / "library", tmp_path / "cohort"))


@pytest.fixture(scope="session")
def approved_path(model_path, tmp_path_factory):
    path = Path(shutil.copy(model_path, tmp_path_factory.mktemp("models") / "prostate.model"))
    assert run("model", "approve", path, "--by", "Physics", "--scope", "synthetic prostate phantoms").status == 0
    return path


@pytest.fixture(scope="session")
def approved(approved_path):
    return load_model(approved_path)


@pytest.fixture(scope="session")
def esapi(tmp_path_factory):
    """The Eclipse double's assemblies, or None without Mono."""
    return build_eclipse(tmp_path_factory.mktemp("esapi")) if linking.has_mono() else None


@pytest.fixture(scope="session")
def relayed_site(tmp_path_factory, esapi, approved_path):
    folder = tmp_path_factory.mktemp("site") / "Klinik für Strahlentherapie"
    folder.mkdir()
    site = linking.install(folder, linking.relay(folder / "the engine"), esapi)
    shutil.copy(approved_path, site.models)
    return site


@pytest.fixture
def clinic_of(relayed_site, esapi, demo, tmp_path):
    """Starts a double. Unless told otherwise, a plan is a well planned phantom, which optimizing does not change."""
    with ExitStack() as stack:

        def start(kind, *plans, **options):
            folder = Path(mkdtemp(dir=tmp_path))
            plans = [{"dicom": demo / "library" / "phantom-03"} | plan for plan in plans or [{}]]
            tps = stack.enter_context(linking.double(kind, folder / "scenario", esapi, *plans, **options))
            return linking.Clinic(kind, tps, relayed_site, folder)

        yield start
