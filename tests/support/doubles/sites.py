"""Runs a double in a process of its own, and plays the planner who sits at it."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
API, TYPES, HOST = "VMS.TPS.Common.Model.API.dll", "VMS.TPS.Common.Model.Types.dll", "EclipseHost.exe"
REPLY_TIMEOUT_S = 60


def family(pid):
    """Returns a process and all its descendants, or nothing if it has ended."""
    try:
        return [process := psutil.Process(pid), *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


class _Site:
    """Requests and replies are lines of JSON on the double's standard pipes, which it hides from scripts."""

    def __init__(self, command, environment=()):
        self._command, self._environment = command, dict(environment)
        self._lock = threading.Lock()

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="site-", ignore_cleanup_errors=True)
        self._log = Path(self._folder.name) / "output.txt"
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder.name,
                env=os.environ | self._environment,
            )
        self._replies = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._ask("wait", seconds=0)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        # A script that is still blocked may have children.
        for process in family(self._process.pid):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        print(self.output(), end="")  # pytest shows this when a test fails
        self._folder.cleanup()

    def _listen(self):
        """On a thread, since Windows cannot wait for a pipe with a time limit."""
        with self._process.stdout as lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put(b"")

    def _ask(self, request, **arguments):
        line = b""
        with self._lock, contextlib.suppress(OSError, queue.Empty):
            self._process.stdin.write(json.dumps({"request": request, **arguments}).encode() + b"\n")
            self._process.stdin.flush()
            line = self._replies.get(timeout=REPLY_TIMEOUT_S)
        if not line:
            raise RuntimeError(f"The double did not answer {request!r}:\n{self.output()}")
        reply = json.loads(line)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def output(self):
        """All that scripts have printed, and the traceback of each exception that left one."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def click(self, path, env=None):
        """Start a script or plug-in on the vendor's thread, after adding env to the environment for good."""
        self._ask("click", path=str(Path(path).resolve()), env={key: str(value) for key, value in (env or {}).items()})

    def wait(self, timeout=60):
        """Wait for the script's end, and return "Type: message" of the exception that left it, or None."""
        deadline = time.monotonic() + timeout
        while True:
            # In short turns, so that other threads can use the channel meanwhile.
            reply = self._ask("wait", seconds=0.02)
            if reply["done"]:
                return reply["exception"]
            if time.monotonic() > deadline:
                raise TimeoutError(f"The script still runs after {timeout} s:\n{self.output()}")
            time.sleep(0.001)

    def state(self, plan=None):
        """What the planner would see of a plan, given by name or by place in the scenario; by default the first.

        `saves`, `edits` and `optimizations` count scripts' successful calls on any patient, never what do() does.
        An empty structure has a volume of 0. `runs` says how each of the plan's optimizations was started.
        """
        return self._ask("state", plan=plan)

    def do(self, what, **arguments):
        """Act on the scenario's first plan as the planner, or make the planning system misbehave.

        move_contours(structure, mm)      shift in x
        approve()
        switch_patient(), switch_plan()   change the ID or the name
        set_fractions(count)              the total dose and the prescription stay
        add_objective(objective), remove_objective(index), set_weight(index, weight)   as state() lists them
        make_robust(index)                RayStation
        post_message()                    Eclipse: to its own thread; state() counts the `messages` that were pumped
        remove_structure(structure)       and its objectives
        remember(), reload()              go back to the remembered objectives and structures (at first, the scenario's)
        fail(call, after=0, times=1)      a method, or the assignment of a property, of that name
        slow(call, seconds)
        distort(factor)                   multiplies the doses of objectives written from now on
        distort_margins(mm)               every margin that is not zero comes out larger by this
        """
        self._ask("do", what=what, arguments=arguments)


class RayStation(_Site):
    """RayStation "11B" or "2025". The interpreter needs numpy and nothing else.

    A click imports the script's own modules afresh, as the new process that it stands for would.
    """

    def __init__(self, scenario, version="11B", python=sys.executable):
        if version not in ("11B", "2025"):
            raise ValueError(f"Unknown RayStation version {version!r}")
        super().__init__([python, "-u", HERE / "raystation" / "start.py", Path(scenario).resolve(), version])


class Eclipse(_Site):
    """Eclipse, as it was built. A plug-in stays loaded, with its static fields, until the site is closed."""

    def __init__(self, scenario, built, locale=None):
        environment = {"LC_ALL": locale, "LANG": locale} if locale else {}
        culture = locale.split(".")[0].replace("_", "-") if locale else "en-US"
        super().__init__(["mono", Path(built).resolve() / HOST, Path(scenario).resolve(), culture], environment)


def build_eclipse(folder, version="15.6"):
    """Compile the two assemblies and the host into folder, unless they are there and up to date."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    sources = HERE / "eclipse"
    newest = max(path.stat().st_mtime for path in sources.rglob("*.cs"))
    if (folder / HOST).exists() and (folder / HOST).stat().st_mtime >= newest:
        return folder
    defines = {"15.6": [], "16.1": ["-define:FROM_16_1"], "18.0": ["-define:FROM_16_1,FROM_18_0"]}[version]
    json_library = "-r:System.Web.Extensions"
    for name, part, options in (
        (TYPES, "types", ["-target:library"]),
        (API, "api", ["-target:library", json_library, f"-r:{folder / TYPES}"]),
        (HOST, "host", [json_library, "-r:WindowsBase", f"-r:{folder / TYPES}", f"-r:{folder / API}"]),
    ):
        files = sorted((sources / part).glob("*.cs"))
        command = ["mcs", "-langversion:5", "-optimize+", f"-out:{folder / name}", *defines, *options, *files]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"{name} does not compile:\n{result.stdout}{result.stderr}")
    return folder
