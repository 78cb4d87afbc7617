"""These tests run on any system. .ci/windows runs them under Wine, without the fixtures of the folder above."""

import ctypes
import os
import zipfile

import pytest
from running import ROOT, run

from priorplan.adapters.dicom.synthetic import case_files
from priorplan.core.base.atomic_write import write_files
from priorplan.core.library.store import Library

os.environ["QT_QPA_PLATFORM"] = "offscreen"
STORED = ROOT / "tests/compatibility/stored"


@pytest.fixture(scope="session", autouse=True)
def desktop():
    """Wine starts its desktop when it is first asked for. Started by a child, it would hold that child's pipes open."""
    if os.name == "nt":
        ctypes.windll.user32.GetDesktopWindow()


@pytest.fixture(scope="session")
def phantom(tmp_path_factory):
    """A planned prostate phantom and its dose, from a stored library."""
    folder = tmp_path_factory.mktemp("stored")
    with zipfile.ZipFile(STORED / "format-2.zip") as archive:
        archive.extractall(folder)
    library = Library(folder / "library-2")
    case, planned = library.read(*library.entries())
    return case, planned.dose


@pytest.fixture(scope="session")
def clinic_files(phantom, tmp_path_factory):
    """A folder with spaces and accents, which holds a planned phantom, `case`, and `prostate.model`, approved."""
    folder = tmp_path_factory.mktemp("windows") / "Hôpital St. Mary's Łódź"
    write_files(folder / "case", case_files(*phantom))
    with zipfile.ZipFile(STORED / "voxel-trees-2.zip") as archive:
        (folder / "prostate.model").write_bytes(archive.read("voxel-trees-2.model"))
    approved = run("model", "approve", folder / "prostate.model", "--by", "Zoë Müller", "--scope", "phantoms")
    assert approved.status == 0, approved.err
    return folder
