"""Runs the command line as a user would."""

import io
import json
import subprocess
import sys
import sysconfig
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from priorplan.plugin.cli import main

ROOT = Path(__file__).resolve().parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-c", "from priorplan.plugin.cli import main; main()"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def is_refusal(self, *words):
        """Status 2 and one message, which is no crash and holds the words."""
        errors = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        assert self.status == 2, self.out + self.err
        assert len(errors) == 1 and "unexpectedly" not in errors[0] and "Traceback" not in self.err, self.err
        assert all(word in errors[0] for word in words), errors[0]
        return True


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with patch.object(sys, "argv", ["priorplan", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            return Result(stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def run_apart(*arguments, before="", **options):
    """In a process of its own, after the Python code `before`."""
    command = [*COMMAND[:2], f"{before}\n{COMMAND[2]}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def run_installed(*arguments):
    """Through the command that pip has written, with its output in the system's own encoding."""
    command = [Path(sysconfig.get_path("scripts"), "priorplan"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    return Result(done.returncode, done.stdout, done.stderr)


def metrics(*paths, asked=("Mean[Gy]",), options=()):
    """Each structure's volume and metrics, from the dvh command."""
    structures = run("dvh", *paths, "--json", *(f"--metric={text}" for text in asked), *options).json["structures"]
    return {name: {"volume": found["volume_cc"], **found["metrics"]} for name, found in structures.items()}


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def killed_at(function, call):
    """Code for `run_apart`: a real SIGKILL at that call of an os function on a file that is being written."""
    return f"""
import itertools, os, signal
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
calls, original = itertools.count(1), os.{function}
def counted(*arguments):
    if ".priorplan-" in str(arguments[0]) or isinstance(arguments[0], int):
        if next(calls) == {call}:
            os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments)
os.{function} = counted"""
