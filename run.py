"""Sets up .venv beside this file, then runs priorplan in it: `python run.py demo`. `python run.py test` runs pytest."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
BIN = HOME / ("Scripts" if os.name == "nt" else "bin")
MONO = ["mono-mcs", "mono-runtime", "libmono-2.0-1", "mono-devel"]
QT = ["libegl1", "libgl1", "libglib2.0-0", "libxkbcommon0", "libdbus-1-3", "libfontconfig1", "fonts-dejavu-core"]


def set_up(extras: str) -> None:
    """Once for each state of pyproject.toml, and each place that the checkout is moved to."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    stamp = HOME / f"installed{extras}"
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    print(f"Installing priorplan into {HOME}", file=sys.stderr)
    if not (HOME / "pyvenv.cfg").is_file():
        venv.create(HOME, with_pip=True)
    if subprocess.call([BIN / "python", "-m", "pip", "install", "--quiet", "--editable", f".{extras}"], cwd=ROOT):
        print("The installation failed; pip's message is above.", file=sys.stderr)
        sys.exit(2)
    stamp.write_text(wanted)


def set_up_system() -> None:
    """Mono runs the Eclipse double, and Qt needs its libraries even without a screen. Tests skip without them."""
    packages = [*MONO, *QT]
    if not shutil.which("apt-get") or not subprocess.run(["dpkg", "-s", *packages], capture_output=True).returncode:
        return
    print(f"Installing Debian's packages for the tests: {' '.join(packages)}", file=sys.stderr)
    apt = [*["sudo"] * (os.geteuid() != 0), "apt-get", "-qq"]
    for command in (["update"], ["install", "--yes", "--no-install-recommends", *packages]):
        if not shutil.which(apt[0]) or subprocess.call([*apt, *command], stdout=subprocess.DEVNULL):
            print("That failed, so the tests that need them will be skipped.", file=sys.stderr)
            return


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        with ThreadPoolExecutor() as meanwhile:
            system = meanwhile.submit(set_up_system)
            set_up("[dev]")
            system.result()
        workers = "0" if "-s" in arguments else "2"  # what a worker prints is lost
        return subprocess.call([BIN / "python", "-m", "pytest", "-n", workers, *arguments[1:]], cwd=ROOT)
    set_up("")
    return subprocess.call([BIN / "priorplan", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
