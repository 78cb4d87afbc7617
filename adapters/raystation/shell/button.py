"""Starts the engine, and serves its requests on RayStation's own thread until it ends."""

from __future__ import annotations

import locale
import os
import subprocess
import threading
from collections import deque
from contextlib import suppress
from typing import IO

from ...link import frames
from .requests import Shell

_FOREIGN = ("PYTHON", "QT_", "QML", "CONDA", "VIRTUAL_ENV")


def click(python: str, site: str, task: str) -> None:
    """Runs the engine until it ends. `task` is 'plan' for the open plan, or 'harvest', which may write nothing."""
    shell = Shell(is_harvest=task == "harvest")
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(_FOREIGN)}
    try:
        engine = subprocess.Popen(
            [python, "-I", "-m", "priorplan.plugin.button", task],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**environment, "PRIORPLAN_SITE": site},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise RuntimeError(f"priorplan's engine cannot be started from {python}: {error.strerror}.") from None
    assert engine.stdin and engine.stdout and engine.stderr
    log: deque[bytes] = deque(maxlen=8)
    listener = threading.Thread(target=log.extend, args=(engine.stderr,), daemon=True)
    listener.start()
    try:
        serve(shell, engine.stdout, engine.stdin)
    except frames.BrokenLink as error:
        _part(engine, str(error))
        listener.join(1)
        last_words = b"".join(list(log)).decode(locale.getpreferredencoding(False), "replace")
        raise RuntimeError(f"The link to priorplan failed: {error}. {shell.written()}\n{last_words}") from None
    engine.stdin.close()
    engine.stdout.close()


def serve(shell: Shell, requests: IO[bytes], replies: IO[bytes]) -> None:
    while True:
        message = frames.receive(requests)[0]
        frames.send(replies, shell.answer(message))
        if message.get("request") == "goodbye":
            return


def _part(engine: subprocess.Popen[bytes], cause: str) -> None:
    """Tells the engine why the link failed and closes its pipes, so that it can reach the plan no more."""
    assert engine.stdin and engine.stdout
    engine.stdout.close()
    with suppress(frames.BrokenLink):
        frames.send(engine.stdin, frames.encode({"broken": cause}))
    with suppress(OSError):
        engine.stdin.close()
