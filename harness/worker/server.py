"""Imports a backend once, then runs each job that the harness sends, in a process of its own.

Requests come on standard input and events leave on standard output, a line of JSON each. Whatever a framework
prints goes to standard error, which is a log file.
"""

from __future__ import annotations

import faulthandler
import gc
import importlib.metadata
import importlib.util
import inspect
import json
import os
import platform
import sys
import traceback
from pathlib import Path
from typing import Any

from harness.worker import serialization
from harness.worker.contract import Backend, Unsupported
from harness.worker.training import Failure, perform


class NotABackend(Exception):
    """The code imports, but does not keep the contract."""


class Channel:
    """Takes the standard streams for itself, so that no library can write into the events or eat a request."""

    def __init__(self) -> None:
        self._requests, self._events = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, event: str, **facts: Any) -> None:
        print(json.dumps({"event": event, **facts}), file=self._events, flush=True)

    def receive(self) -> Any:
        return json.loads(self._requests.readline() or "null")


def serve(code: Path, *, fork: bool, packages: list[str]) -> None:
    channel = Channel()
    faulthandler.enable()
    gc.disable()  # importing a framework makes a great many objects, and no garbage
    try:
        backend_type = _load(code)
    except Exception as error:
        channel.send(
            "invalid" if isinstance(error, NotABackend) else "failed", reason=_explain(error)
        )
        return
    gc.freeze()  # so that no collection on the clock walks them, or copies their pages after a fork
    gc.enable()
    channel.send("ready", versions=_versions(packages))
    while request := channel.receive():
        if not fork:
            _work(backend_type, request, channel)
            return
        if child := os.fork():
            channel.send("exited", code=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        else:
            try:
                _work(backend_type, request, channel)
            finally:
                os._exit(0)


def _work(backend_type: type[Backend], request: dict[str, str], channel: Channel) -> None:
    def report(row: dict[str, Any]) -> None:
        channel.send("epoch", row=row)
        channel.receive()  # the clock stays stopped until the harness has shown its progress

    folder = Path(request["folder"])
    with Path(request["log"]).open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    try:
        serialization.pack(
            perform(backend_type, serialization.unpack(folder / "job.json"), report),
            folder / "outcome.json",
        )
        channel.send("done")
    except Exception as error:
        channel.send(
            "unsupported" if isinstance(error, Unsupported) else "failed", reason=_explain(error)
        )


def _load(code: Path) -> type[Backend]:
    """Import a file, or a folder as a package, and find the one backend in it."""
    spec = importlib.util.spec_from_file_location(
        "harness_backend", code / "__init__.py" if code.is_dir() else code
    )
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = {
        item
        for item in vars(module).values()
        if inspect.isclass(item) and issubclass(item, Backend)
    }
    found = [
        item
        for item in classes
        if not classes.intersection(item.__subclasses__()) and item is not Backend
    ]
    if len(found) != 1:
        raise NotABackend(
            f"it must define one subclass of harness.worker.Backend, and has {len(found)}"
        )
    if missing := sorted(found[0].__abstractmethods__):
        raise NotABackend(f"{found[0].__name__} lacks {', '.join(f'{name}()' for name in missing)}")
    return found[0]


def _versions(packages: list[str]) -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in (*packages, "numpy")}
    return {**versions, "python": platform.python_version()}


def _explain(error: Exception) -> str:
    if isinstance(error, (Unsupported, Failure, NotABackend)):
        return str(error)
    traceback.print_exc()
    name = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    return f"{name}: {' '.join(str(error).split())[:300]}"
