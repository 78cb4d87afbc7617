"""The button's own shell, loaded through pythonnet, for work without an open plan."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

from ...core.base.errors import InputError
from ..link import frames
from ..link.channel import Channel, Reply
from .building import ASSEMBLIES


class _InProcess(Channel):
    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def _exchange(self, frame: bytes) -> Reply:
        return frames.receive(BytesIO(bytes(self._shell.Exchange(frame))))


@contextmanager
def eclipse_database(plugin: Path, esapi: Path, may_write: bool = False) -> Iterator[Channel]:
    """Opens Eclipse's database, once in a process and on one thread. Only a research system lets it write."""
    try:
        if sys.platform == "win32":
            import ctypes

            ctypes.windll.ole32.CoInitialize(None)  # ESAPI needs a single-threaded apartment
        sys.path += [str(esapi), str(esapi.parent.parent / "ExternalBeam")]
        import_module("pythonnet").load("netfx" if os.name == "nt" else "mono")
        clr = import_module("clr")
        for assembly in (*(esapi / name for name in ASSEMBLIES), plugin):
            clr.AddReference(str(assembly))
        application = import_module("VMS.TPS.Common.Model.API").CustomScriptExecutable.CreateApplication("priorplan")
    except Exception as error:  # .NET's own are of any type
        cause = str(getattr(error, "Message", error)).partition("\n")[0]
        raise InputError(f"Eclipse's database cannot be opened: {cause}") from error
    try:
        yield _InProcess(import_module("Priorplan").Shell(application, may_write))
    finally:
        application.Dispose()
