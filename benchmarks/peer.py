"""Beside dicompyler-core with its defaults, which is installed into an environment of its own.

Usage: python benchmarks/peer.py BREAST CASE MODEL
BREAST is the folder of dicompyler's example (rtss.dcm, rtdose.dcm), and CASE one of OpenKBP's, with its dose.
"""

import sys
import tempfile
import venv
from pathlib import Path

from timing import PRIORPLAN, median_of, row, timed

RUNS = 7
PEER = """
import sys, time
from dicompylercore import dicomparser, dvhcalc
start = time.perf_counter()
for number in dicomparser.DicomParser(sys.argv[1]).GetStructures():
    dvhcalc.get_dvh(sys.argv[1], sys.argv[2], number)
print(time.perf_counter() - start)
"""
OURS = """
import sys, time
from pathlib import Path
from priorplan.plugin.commands.dvh import dvh
start = time.perf_counter()
dvh([Path(path) for path in sys.argv[1:]])
print(time.perf_counter() - start)
"""


def main(work: Path, breast: Path, case: Path, model: Path) -> None:
    venv.create(work / "peer", with_pip=True)
    python, files = work / "peer/bin/python", (breast / "rtss.dcm", breast / "rtdose.dcm")
    timed(python, "-m", "pip", "install", "dicompyler-core==0.5.6", "pydicom<3")
    row("", "dicompyler-core's DVHs (s)", "priorplan (s)", "Ratio", "priorplan (GB)")

    def compared(title: str, peer_s: float, own_s: float, megabytes: float) -> None:
        row(title, peer_s, own_s, peer_s / own_s, megabytes / 1000)

    peer, ours = median_of(RUNS, python, "-c", PEER, *files), median_of(RUNS, sys.executable, "-c", OURS, *files)
    compared("Breast DVHs, in process", float(peer.out), float(ours.out), ours.megabytes)
    ours = median_of(RUNS, PRIORPLAN, "dvh", *files)
    compared("Breast DVHs, whole command", peer.seconds, ours.seconds, ours.megabytes)
    peer = median_of(RUNS, python, "-c", PEER, case / "RS.dcm", case / "RD.dcm")
    ours = median_of(RUNS, PRIORPLAN, "predict", case, "--model", model, "-o", work / "out")
    compared("OpenKBP case, whole `predict`", peer.seconds, ours.seconds, ours.megabytes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*map(Path, (scratch, *sys.argv[1:])))
