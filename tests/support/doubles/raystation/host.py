"""The RayStation process: scripts run on the main thread while another thread answers the test."""

import contextlib
import gc
import importlib.machinery
import json
import os
import queue
import runpy
import shutil
import sys
import tempfile
import threading
import traceback
from pathlib import Path

from .database import Site
from .planner import Planner


class Importer:
    """Makes `connect` or `raystation` when a script imports it, which ties the API to the importing thread."""

    def __init__(self, site):
        self.site, self.name = site, "connect" if site.link.version == "11B" else "raystation"

    def find_spec(self, name, path=None, target=None):
        return importlib.machinery.ModuleSpec(name, self) if name == self.name else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        site, link = self.site, self.site.link
        link.thread = threading.get_ident()

        def set_progress(message, percentage=-1):
            link.check()
            if not -1 <= percentage <= 100:
                raise ValueError("The percentage must be between -1 and 100")

        def await_user_input(message):
            link.check()
            link.enter("await_user_input")

        @contextlib.contextmanager
        def composite_action(name):
            # An error inside the block rolls nothing back.
            link.check()
            link.enter("CompositeAction")
            if site.composite_actions:
                raise SystemError("Composite actions cannot be nested")
            site.composite_actions += 1
            try:
                yield
            finally:
                site.composite_actions -= 1

        module.get_current, module.CompositeAction = site.get_current, composite_action
        module.await_user_input = await_user_input
        if link.version == "11B":
            module.set_progress, module.is_gui_disabled = set_progress, lambda: False


class Host:
    def __init__(self, site):
        self.site, self.planner, self.importer = site, Planner(site), Importer(site)
        self.clicks, self.idle, self.exception = queue.Queue(), threading.Event(), None
        self.idle.set()
        sys.meta_path.insert(0, self.importer)

    def click(self, path, env):
        if not self.idle.is_set():
            raise RuntimeError("A script is already running")
        os.environ.update(env)
        copy = shutil.copy(path, tempfile.mkdtemp(dir=self.scripts))
        self.idle.clear()
        self.clicks.put(copy)

    def wait(self, seconds):
        return {"done": self.idle.wait(seconds), "exception": self.exception}

    def state(self, plan):
        with self.site.link.lock:
            return self.planner.state(plan)

    def do(self, what, arguments):
        with self.site.link.lock:
            getattr(self.planner, what)(**arguments)

    def serve(self, requests, replies):
        for line in requests:
            request = json.loads(line)
            try:
                reply = json.dumps({"result": getattr(self, request.pop("request"))(**request)})
            except Exception:
                reply = json.dumps({"error": traceback.format_exc()})
            print(reply, file=replies, flush=True)
        os._exit(0)

    def run(self, script):
        path, modules = list(sys.path), set(sys.modules)
        sys.argv, self.exception = [script], None
        importlib.invalidate_caches()
        try:
            runpy.run_path(script, run_name="__main__")
        except BaseException as error:
            if not (isinstance(error, SystemExit) and not error.code):
                traceback.print_exc()
                self.exception = f"{type(error).__name__}: {getattr(error, 'Message', error)}"
        sys.path[:] = path
        # Installed modules stay, since compiled ones cannot be imported twice.
        for name in set(sys.modules) - modules:
            members = getattr(sys.modules[name], "__dict__", {})
            file, is_folder = members.get("__file__"), "__path__" in members and not members.get("__file__")
            if name == self.importer.name or is_folder or (file and not file.startswith((sys.prefix, sys.base_prefix))):
                del sys.modules[name]
        self.site.link.thread = None
        self.idle.set()


def private_pipes():
    """Returns the standard pipes. Scripts then read nothing, and print to standard error."""
    pipes = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return pipes


def main(folder, version):
    channel = private_pipes()
    gc.disable()
    host = Host(Site(Path(folder), version))
    host.scripts = os.getcwd()
    # Otherwise every collection during a script would walk all the contour points.
    gc.freeze()
    gc.enable()
    os.environ["RAYSTATION_PID"] = str(os.getpid())
    threading.Thread(target=host.serve, args=channel, daemon=True).start()
    while True:
        host.run(host.clicks.get())
