"""The harness's end of a worker: starts it, hands it jobs, and says what became of each."""

import contextlib
import json
import math
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from harness import folders
from harness.errors import InputError
from harness.launch.manifests import Plugin
from harness.launch.processes import guarded
from harness.launch.scratch import scratch_folder
from harness.worker import Unsupported, serialization
from harness.worker.epochs import Row
from harness.worker.jobs import Job, Outcome

MAX_LOG_BYTES = 50 * 2**20
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class WorkerFailure(Exception):
    """The worker crashed, hung or raised. The message is the cause."""


class Cancelled(Exception):
    """Whoever asked for the work no longer wants it."""


class Worker:
    """Imports its framework once, and forks for each job, where the manifest allows. Otherwise it starts afresh."""

    def __init__(
        self,
        plugin: Plugin,
        python: Path,
        cores: list[int],
        device: str,
        is_cancelled: Callable[[], bool],
    ) -> None:
        self.plugin, self._python, self._cores, self._device = plugin, python, cores, device
        self._is_cancelled = is_cancelled
        # Apple's libraries and CUDA do not survive a fork.
        self._fork = plugin.manifest.fork and psutil.LINUX and device == "cpu"
        self._running: contextlib.ExitStack | None = None
        self._process: subprocess.Popen[bytes]
        self.versions: dict[str, str] = {}
        self.startup_seconds = 0.0

    def start(self, log: Path, timeout: float | None = None) -> None:
        if self._running and self._process.poll() is None:
            return
        self.stop()
        packages = list(dict.fromkeys(item.name for item in self.plugin.requirements()))
        settings = {
            "code": str(self.plugin.code),
            "cores": self._cores,
            "fork": self._fork,
            "packages": packages,
        }
        command = [
            str(self._python),
            str(folders.PACKAGE / "worker" / "start.py"),
            json.dumps(settings),
        ]
        started, self._running = time.perf_counter(), contextlib.ExitStack()
        with log.open("ab") as chatter:
            streams = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "stderr": chatter,
                "bufsize": 0,
            }
            self._process = self._running.enter_context(
                guarded(command, env=self._environment(), **streams)
            )
        self._events: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(self._process, self._events), daemon=True).start()
        try:
            event = self._next_event(log, timeout, time.monotonic())
            if event["event"] == "invalid":
                raise InputError(
                    f"{self.plugin.reference} is no backend: {event['reason']}. See docs/backends.md."
                )
            if event["event"] != "ready":
                raise WorkerFailure(event.get("reason") or _death(event["code"]))
        except BaseException:
            self.stop()
            raise
        self.versions, self.startup_seconds = event["versions"], time.perf_counter() - started

    def run(
        self, job: Job, log: Path, on_epoch: Callable[[Row], None], timeout: float | None = None
    ) -> Outcome:
        self.start(log, timeout)
        with scratch_folder() as folder:
            serialization.pack(job, folder / "job.json")
            try:
                self._send({"folder": str(folder), "log": str(log.absolute())})
                ending, started = None, time.monotonic()
                while (event := self._next_event(log, timeout, started))["event"] != "exited":
                    if event["event"] == "epoch":
                        on_epoch(event["row"])
                        self._send("go on")
                        continue
                    ending = event
                    if not self._fork:
                        break
            except BaseException:
                self.stop()
                raise
            if not (self._fork and ending):  # a child that died may have left a compiler running
                self.stop()
            if ending is None:
                raise WorkerFailure(_death(event["code"]))
            if ending["event"] != "done":
                raise (Unsupported if ending["event"] == "unsupported" else WorkerFailure)(
                    ending["reason"]
                )
            return serialization.unpack(folder / "outcome.json")

    def stop(self) -> None:
        if self._running:
            self._running.close()
            self._running = None
            assert self._process.stdin is not None
            self._process.stdin.close()

    def _environment(self) -> dict[str, str]:
        threads = str(len(self._cores))
        own = {
            name: value.replace("{threads}", threads)
            for name, value in self.plugin.manifest.environment.items()
        }
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if self._device == "cpu" else {}
        return {
            **os.environ,
            **dict.fromkeys(THREAD_VARIABLES, threads),
            **hidden,
            **own,
            "PYTHONUNBUFFERED": "1",
        }

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):  # if the worker has died, its next event says how
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    def _next_event(self, log: Path, timeout: float | None, started: float) -> dict[str, Any]:
        while True:
            if self._is_cancelled():
                raise Cancelled
            if time.monotonic() - started > (timeout or math.inf):
                raise WorkerFailure(
                    f"timed out: it was still running after --timeout {timeout:g} seconds"
                )
            if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
                self.stop()
                os.truncate(log, 2**20)
                raise WorkerFailure(f"it flooded its output, with over {MAX_LOG_BYTES // 2**20} MB")
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=0.25)
            if (
                code := self._process.poll()
            ) is not None:  # and a child of its own holds the pipe open
                with contextlib.suppress(queue.Empty):
                    return self._events.get(timeout=0.25)
                return {"event": "exited", "code": code}


def _listen(process: subprocess.Popen[bytes], events: queue.SimpleQueue[dict[str, Any]]) -> None:
    assert process.stdout is not None
    with process.stdout, open(process.stdout.fileno(), "rb", closefd=False) as lines:
        for line in lines:
            with contextlib.suppress(ValueError):  # a line cut off by a crash
                events.put(json.loads(line))
    events.put({"event": "exited", "code": process.wait()})


def _death(code: int) -> str:
    if code >= 0:
        return f"the worker exited with code {code} before it had finished"
    hint = ", as happens when the machine runs out of memory" if -code == signal.SIGKILL else ""
    return (
        f"the worker was killed by {signal.Signals(-code).name} ({signal.strsignal(-code)}){hint}"
    )
