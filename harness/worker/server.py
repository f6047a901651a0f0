"""Imports a backend once, then runs each job that the harness sends, in a process of its own.

Requests come on standard input and events leave on standard output, a line of JSON each. Whatever
a framework prints goes to standard error, which is a log file.
"""

from __future__ import annotations

import dataclasses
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
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.worker import serialization
from harness.worker.contract import Backend, Unsupported
from harness.worker.epochs import BadLoss, Row
from harness.worker.jobs import Job, Outcome
from harness.worker.training import Failure, Prover, perform

_STDIN = 0
_STDOUT = 1
_STDERR = 2

# From the backend, its job, a scratch folder and a function that shows progress, to the proof.
MakeProof = Callable[[Backend, Job, Path, Callable[[str], None]], Prover]


class NotABackend(Exception):
    """The code imports, but does not keep the contract."""


class Channel:
    """The worker's line to the harness.

    It takes standard input and output for itself, so that no library can write among the events
    or read a request.
    """

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(_STDIN))
        self._events = os.fdopen(os.dup(_STDOUT), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
        os.dup2(_STDERR, _STDOUT)

    def send(self, event: str, **facts: Any) -> None:
        """Tell the harness of an event."""
        print(json.dumps({"event": event, **facts}), file=self._events, flush=True)

    def receive(self) -> Any:
        """Wait for the harness's next message. It is None once the harness has closed the pipe."""
        line = self._requests.readline()
        return json.loads(line) if line else None


class Reporter:
    """Sends one job's results to the harness, as they come."""

    def __init__(self, channel: Channel, folder: Path) -> None:
        self._channel = channel
        self._folder = folder

    def epoch_ended(self, row: Row) -> None:
        """Send an epoch's metrics, and wait, off the clock, until the harness has shown them."""
        self._channel.send("epoch", row=row)
        self._channel.receive()

    def trained(self, outcome: Outcome) -> None:
        """Hand over the training's outcome, and say which code had been loaded by its end."""
        serialization.pack(outcome, self._folder / "outcome.json")
        self._channel.send("trained", modules=_module_files())

    def progressed(self, message: str) -> None:
        """Say what the proof is doing."""
        self._channel.send("progress", message=message)


def serve(code: Path, make_proof: MakeProof, *, fork: bool, packages: list[str]) -> None:
    """Import the backend at `code`, report the versions of `packages`, and run jobs.

    With `fork`, each job runs in a child process. Without it, this process runs one job and ends.
    """
    channel = Channel()
    faulthandler.enable()
    gc.disable()  # importing a framework makes a great many objects, and no garbage
    try:
        backend_type = _load_backend(code)
        versions = _versions(packages)
    except Exception as error:
        event = "invalid" if isinstance(error, NotABackend) else "failed"
        channel.send(event, reason=_explain(error))
        return
    # Exempt the imported objects from collection. Otherwise a collection would walk them on the
    # clock, and after a fork it would copy their pages too.
    gc.freeze()
    gc.enable()
    channel.send("ready", versions=versions, fields=serialization.field_names())
    while True:
        request = channel.receive()
        if not request:
            return
        if not fork:
            _run_job(backend_type, make_proof, request, channel)
            return
        _run_job_in_child(backend_type, make_proof, request, channel)


def _run_job_in_child(
    backend_type: type[Backend], make_proof: MakeProof, request: dict[str, str], channel: Channel
) -> None:
    child_id = os.fork()
    if child_id == 0:
        try:
            _run_job(backend_type, make_proof, request, channel)
        finally:
            os._exit(0)
    _, status = os.waitpid(child_id, 0)
    channel.send("exited", code=os.waitstatus_to_exitcode(status))


def _run_job(
    backend_type: type[Backend], make_proof: MakeProof, request: dict[str, str], channel: Channel
) -> None:
    folder = Path(request["folder"])
    with Path(request["log"]).open("ab") as log:
        os.dup2(log.fileno(), _STDOUT)
        os.dup2(log.fileno(), _STDERR)
    try:
        job = serialization.unpack(folder / "job.json")
        reporter = Reporter(channel, folder)

        def proof_for(backend: Backend) -> Prover:
            return make_proof(backend, job, folder, reporter.progressed)

        verdict = perform(backend_type, job, reporter, proof_for)
        channel.send("done", verdict=dataclasses.asdict(verdict) if verdict else None)
    except Exception as error:
        event = "unsupported" if isinstance(error, Unsupported) else "failed"
        channel.send(event, reason=_explain(error))


def _load_backend(code: Path) -> type[Backend]:
    """Import a file, or a folder as a package, and find the one backend in it."""
    file = code / "__init__.py" if code.is_dir() else code
    spec = importlib.util.spec_from_file_location("harness_backend", file)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)

    found = _backends_in(module)
    if len(found) != 1:
        raise NotABackend(
            f"it must define one subclass of harness.worker.Backend, and has {len(found)}"
        )
    backend_type = found[0]
    missing = [f"{name}()" for name in sorted(backend_type.__abstractmethods__)]
    if missing:
        raise NotABackend(f"{backend_type.__name__} lacks {', '.join(missing)}")
    return backend_type


def _backends_in(module: ModuleType) -> list[type[Backend]]:
    """The module's subclasses of Backend, except those that another of them extends."""
    classes = set()
    for item in vars(module).values():
        if inspect.isclass(item) and issubclass(item, Backend) and item is not Backend:
            classes.add(item)
    return [item for item in classes if classes.isdisjoint(item.__subclasses__())]


def _versions(packages: list[str]) -> dict[str, str]:
    """The packages' versions in their order, each by the name that it is installed under."""
    versions = {}
    for name in (*packages, "numpy"):
        try:
            versions[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            full_build = name.removesuffix("-cpu")  # which meets the requirement too
            versions[full_build] = importlib.metadata.version(full_build)
    versions["python"] = platform.python_version()
    return versions


def _module_files() -> dict[str, str]:
    """The file of each loaded module that has one."""
    files = {}
    for name, module in list(sys.modules.items()):
        # Plain attribute access would make a lazy module load itself.
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str):
            files[name] = file
    return files


def _explain(error: Exception) -> str:
    """A reason of one line. An unexpected error's traceback goes to the log."""
    if isinstance(error, (Unsupported, Failure, BadLoss, NotABackend)):
        return str(error)
    traceback.print_exc()
    name = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    one_line = " ".join(str(error).split())
    return f"{name}: {one_line[:300]}"
